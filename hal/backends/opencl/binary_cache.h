// Compiled kernels on the disk, in the user's cache folder. Nothing here throws: a cache only saves time.
#pragma once

#include <string>

namespace saccade::hal::opencl {

/// `key` is all that a binary depends on: the device, its driver, the options and the source. The result is
/// empty where there is no such file, or it is damaged. A driver may crash on a damaged binary, so none sees
/// one.
std::string find_binary(const std::string& key);

/// The first call in a process also removes the oldest files, if the cache has grown large.
void store_binary(const std::string& key, const std::string& binary);

}  // namespace saccade::hal::opencl
