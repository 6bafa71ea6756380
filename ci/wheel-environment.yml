# The wheel's sqlite. The one in .env/ needs ICU, which is 15 MB, and Boost keeps it from being this.
name: difftest-wheel
channels: [conda-forge]
dependencies:
  - libsqlite=3.54.1=*_100
