// Host memory that the processes of a node share. It is an anonymous file, so /dev/shm does not
// limit its size, and a job that is killed leaves nothing behind.
#pragma once

#include "kernels/device_memory.hpp"

namespace quench {

SharedBuffer make_shared_pages(Index bytes);

// Throws if the process that made them cannot be seen from this one.
Buffer open_shared_pages(const std::string& handle);
Index bytes_of_shared_pages(const std::string& handle);

}  // namespace quench
