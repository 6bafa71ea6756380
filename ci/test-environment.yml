# What the end-to-end tests and the workflow linter need. It is apart from environment.yml so that
# users need not install it, and because PyTorch is built for a newer Python than mypy is.
name: difftest-test
channels: [conda-forge]
dependencies:
  - pytorch=2.14.1=cpu_mkl*     # runs the scripts that `reduce` writes
  - numpy
  - pytest
  - pytest-xdist
  - selenium
  - actionlint
