// What loading a model of any format needs: finding its files, and telling a failed download.
#pragma once

#include <string>
#include <vector>

#include "base/input_file.h"
#include "runtime/formats/common/request.h"

namespace saccade::formats {

constexpr int kDefaultSize = 640;  ///< Of an input whose file gives no width or height.
/// Of a Darknet or Caffe layer. Their descriptions alone can make us allocate a few numbers for each.
constexpr int kMaxChannels = 1 << 18;

/// The shape of input `index`: the file's `stated` one, as the request changes it.
Shape requested_shape(const ImportRequest& request, std::size_t index, Shape stated);

bool file_exists(const std::string& path);

/// `name` from the folder that holds `file`, unless it is empty or absolute.
std::string beside(const std::string& file, const std::string& name);

/// The files beside `file` that have that extension in any case, sorted.
std::vector<std::string> siblings_of(const std::string& file, const std::string& extension);

/// Throws InputError when the file is missing, empty or an archive, or is what a failed download leaves: a
/// web page or a Git LFS pointer.
void check_download(const std::string& path);

}  // namespace saccade::formats
