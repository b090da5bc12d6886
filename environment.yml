# From the checkout: conda env create -f environment.yml
name: morphlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - anywidget>=0.9
  - cloudpickle>=3.1.2
  - imagecodecs>=2026.3.6
  - ipykernel>=7.1
  - ipywidgets>=8.1
  - jinja2>=3.1
  - jupyterlab>=4.5
  - k3d>=2.16
  - lazy-loader>=0.4
  - locket>=1.0
  - loky>=3.5.6
  - matplotlib-base>=3.10.5
  - nbconvert-core>=7.16
  - nibabel>=5.3
  - numba>=0.63,<0.69
  - numpy>=2.3.2
  - openpyxl>=3.1
  - pandas>=2.3.3
  - papermill>=2.6
  - pillow>=12
  - pooch>=1.8
  - psutil>=7
  - pydicom>=3.0.1
  - pylibjpeg>=2.0.1
  - scikit-image>=0.26
  - scipy>=1.16.1
  - simpleitk>=2.5.3
  - tifffile>=2026.3.3
  - tqdm>=4.66
  - trimesh>=4.5
  - typer>=0.20
  - xarray>=2025.10
  - pip
  - pip:
      # conda-forge lacks these, or these versions for this Python.
      - dask>=2027.1
      - distributed>=2027.1
      - highdicom>=0.28
      - pyjpegls>=1.5
      - pylibjpeg-openjpeg>=2.5
      - -e .
