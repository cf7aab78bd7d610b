- id: unjoin-audit
  name: unjoin audit
  description: Review the design of a schema file, by its catalog and by what unjoin.toml assumes.
  entry: unjoin audit
  language: python
  args: [schema.sql]
  files: (\.sql|(^|/)unjoin\.toml)$
  pass_filenames: false
