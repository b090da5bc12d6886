# From the checkout: conda env create -f environment.yml
name: morphlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - anywidget>=0.9
  - cloudpickle>=3.0
  - dask-core>=2025.4
  - distributed>=2025.4
  - imagecodecs>=2026.3.6
  - ipykernel>=6.29
  - ipywidgets>=8.1
  - jinja2>=3.1
  - jupyterlab>=4.2
  - k3d>=2.16
  - lazy-loader>=0.4
  - locket>=1.0
  - loky>=3.5
  - matplotlib-base>=3.10
  - nbconvert-core>=7.16
  - nibabel>=5.3
  - numba>=0.61,<0.69
  - numpy>=2.0
  - openpyxl>=3.1
  - pandas>=2.2.2
  - papermill>=2.6
  - pillow>=11
  - pooch>=1.8
  - psutil>=6
  - pydicom>=3.0.1
  - pylibjpeg>=2.0.1
  - pylibjpeg-openjpeg>=2.3
  - scikit-image>=0.25
  - scipy>=1.15
  - simpleitk>=2.4
  - tifffile>=2026.3.3
  - tqdm>=4.66
  - trimesh>=4.5
  - typer>=0.16
  - xarray>=2025.1
  - pip
  - pip:
      # Not on conda-forge.
      - highdicom>=0.28
      - pyjpegls>=1.5
      - -e .
