# conda env create -f environment.yml && conda activate kgalign
name: kgalign
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pytorch>=2.5  # the CUDA build where conda finds an NVIDIA driver, and else the CPU build
  - anyascii
  - ipykernel
  - ipywidgets
  - joblib
  - jupyterlab
  - matplotlib-base
  - nbval
  - numba
  - openpyxl
  - optuna
  - pandas>=2.2
  - papermill
  - pooch
  - psutil
  - pyarrow
  - pydantic>=2.9
  - pyoxigraph
  - pyyaml
  - rapidfuzz
  - scikit-learn
  - scipy>=1.13
  - seaborn
  - tqdm
  - typer
  - pip
  - pip:
      - --editable .  # also brings sparse-dot-topn, which conda-forge lacks
