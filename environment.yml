# An alternative to the .venv that `make` builds. Activate it, then add VENV= to any make command.
name: sysid
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - -r requirements.txt
      - -e .
