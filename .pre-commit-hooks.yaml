# With `use-release`, packaging/build_backend.py installs the wheel of a release instead of building.
- id: hintsmith
  name: hintsmith
  description: Adds checked type annotations to the functions that the commit adds
  entry: hintsmith review --base HEAD --write
  language: python
  additional_dependencies: ["--config-settings=use-release=true"]
  files: \.py$
  require_serial: true

- id: hintsmith-annotate
  name: hintsmith annotate
  description: Adds checked type annotations to all of each file
  entry: hintsmith annotate --write
  language: python
  additional_dependencies: ["--config-settings=use-release=true"]
  files: \.py$
  require_serial: true
