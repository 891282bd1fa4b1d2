# All that Quench needs, from conda-forge, for users without root. See docs/building.md.
name: quench
channels: [conda-forge, nodefaults]
dependencies:
  # The program
  - c-compiler
  - cxx-compiler
  - cmake
  - make
  - openmpi
  - hdf5=*=mpi_openmpi_*
  - fftw
  - fmt
  - cli11
  - tomlplusplus
  - nlohmann_json
  - eigen
  - libboost-headers
  - libiconv
  - vtk
  # The GPU back end; leave these out for the CPU alone
  - cuda-nvcc
  - cuda-cudart-static
  - cuda-nvrtc-dev
  - cuda-nvtx-dev
  - libcufft-dev
  # The Python package
  - python>=3.11
  - pip
  - h5py
  - matplotlib-base
  - scipy
  - tomli-w
  - tqdm
  - xarray
  - ffmpeg
