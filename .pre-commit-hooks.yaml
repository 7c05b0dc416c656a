- id: kcheck
  name: kcheck
  description: Find staging errors in CuTe DSL, TileLang and Triton kernels
  entry: kcheck check
  language: python
  types_or: [python, jupyter]
  # One process sees every file, so a fault shared by two files is reported once.
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
