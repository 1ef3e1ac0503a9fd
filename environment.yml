# From the root of the checkout: conda env create -f environment.yml
name: workbench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - anywidget>=0.9.13
  - filelock>=3.15
  - ipython>=8.20
  - ipywidgets>=8.1.5
  - jinja2>=3.1.4
  - jupyterlab>=4.2
  - matplotlib-base>=3.9
  - nbclient>=0.10
  - nbformat>=5.10
  - numpy>=2.0
  - pillow>=10.3
  - psutil>=5.9
  - pygments>=2.17
  - python-dateutil>=2.8
  - rich>=13.7
  - scipy>=1.13
  - threadpoolctl>=3.5
  - tomlkit>=0.12
  - traitlets>=5.14
  - typer>=0.16
  - pip
  - pip:
      - chardet>=7.8  # newer than conda-forge's
      - --editable .
