// An HDF5 filter that decompresses LZF. h5py offers that compression, but HDF5 itself lacks it.
#pragma once

namespace quench::io::hdf5 {

void register_lzf_filter();

}  // namespace quench::io::hdf5
