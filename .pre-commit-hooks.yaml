- id: layoutalg
  name: layoutalg
  description: Prove or refute the Composable Kernel layouts that policy headers and layout files bear on.
  entry: layoutalg check --changed
  language: python
  files: (policy|layouts?)\.(hpp|h|cpp|hip|py)$
  require_serial: true
- id: layoutalg-project
  name: layoutalg.toml
  description: Check what layoutalg.toml lists, whenever a source file changes.
  entry: layoutalg check
  language: python
  files: \.(hpp|h|hh|hxx|inc|cuh|cpp|cc|cxx|hip|cu|py)$|(^|/)layoutalg\.toml$
  pass_filenames: false
