# conda env create -f environment.yml && conda activate ctxlab && jupyter lab notebooks
# pyproject.toml lists the dependencies, JupyterLab among them.
name: ctxlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - pip
  - pip:
      - -e .[models]
