# yaml-language-server: $schema=../../schemas/policy.schema.json
version: 1
federation: tier2
unit: HEPscore23

# The federation's pledges, in HEPscore23. A pledge year begins on 1 April.
groups:
  atlas:
    pledge: {2026-04-01: 18000, 2027-04-01: 21000}
    subgroups:
      atlas.production: {share: 3, match_on: {west/batch: {group_id: atlasprd}}}
      atlas.analysis: {share: 1, match_on: {west/batch: {group_id: atlasana}}}
  cms:
    pledge: {2026-04-01: 12000, 2027-04-01: 13000}
  lhcb:
    pledge: {2027-04-01: 3000}
