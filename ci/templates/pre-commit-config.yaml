# Checks the policy before each commit. It needs fairsync on PATH; turn it on with: pre-commit install
repos:
  - repo: local
    hooks:
      - id: fairsync-validate
        name: fairsync validate
        entry: fairsync validate .
        language: system
        pass_filenames: false
        always_run: true
