// h5py offers LZF compression, and brings its own filter for it, which HDF5 lacks.
#pragma once

namespace quench::io::hdf5 {

// For reading only.
void register_lzf_filter();

}  // namespace quench::io::hdf5
