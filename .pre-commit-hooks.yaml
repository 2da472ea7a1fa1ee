- id: layoutalg
  name: layoutalg
  description: Prove or refute the Composable Kernel layouts in policy headers and layout files.
  entry: layoutalg check
  language: python
  files: (policy|layouts?)\.(hpp|h|cpp|hip|py)$
  require_serial: true
