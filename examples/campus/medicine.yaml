# yaml-language-server: $schema=../../schemas/policy.schema.json
version: 1

# The faculty's own file: it divides medicine's part, and nothing else.
groups:
  imaging:
    share: 3
    subgroups:
      mri: {share: 1}
      pathology: {share: 1, until: 2027-07-01}
  genomics:
    share: 1
