#include "runtime/formats/common/model_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/files.h"

namespace saccade::formats {

namespace fs = std::filesystem;

Shape requested_shape(const ImportRequest& request, std::size_t index, Shape stated) {
  if (index < request.load.input_shapes.size()) {
    Shape given = request.load.input_shapes[index];
    if (given.size() != stated.size() || (given.size() > 1 && given[1] != stated[1])) {
      throw InputError(fmt::format("its input is like {}, but the tensor given is {}", to_string(stated),
                                   to_string(given)));
    }
    stated = std::move(given);
  } else if (index == 0 && stated.size() == 4 && request.width != 0) {
    stated[2] = request.height;
    stated[3] = request.width;
  }
  if (!stated.empty()) stated[0] = 1;
  return stated;
}

bool file_exists(const std::string& path) {
  std::error_code error;
  return fs::exists(path, error) && !fs::is_directory(path, error);
}

std::string beside(const std::string& file, const std::string& name) {
  return name.empty() ? name : (fs::path(file).parent_path() / name).string();
}

std::vector<std::string> siblings_of(const std::string& file, const std::string& extension) {
  const fs::path folder = fs::path(file).parent_path();
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (name[0] != '.' && extension_of(name) == extension) paths.push_back(beside(file, name));
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

void check_download(const std::string& path) {
  std::error_code error;
  if (fs::is_other(path, error)) return;  // A pipe can be read only once.
  std::string start(256, '\0');
  std::ifstream file(path, std::ios::binary);
  start.resize(file.read(start.data(), static_cast<std::streamsize>(start.size())).gcount());
  if (start.empty() && read_file(path).empty()) throw InputError(path + ": the file is empty");
  if (start.rfind("PK\3\4", 0) == 0 || start.rfind("\x1F\x8B\x08", 0) == 0)
    throw InputError(
        path +
        ": this is a ZIP or gzip archive; unpack it, or if it is a PyTorch checkpoint, export it to ONNX");
  start.erase(0, start.find_first_not_of(" \t\r\n\xEF\xBB\xBF"));
  std::transform(start.begin(), start.end(), start.begin(),
                 [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; });
  const auto begins = [&](const char* text) { return start.rfind(text, 0) == 0; };
  if (begins("version https://git-lfs")) {
    throw InputError(path + ": this is a Git LFS pointer, not the file itself; run `git lfs pull`");
  }
  if (begins("<!doctype") || begins("<html") || begins("<?xml") || begins("<head") || begins("<!--")) {
    throw InputError(path + ": this is a web page, not the file itself; download it again from its raw link");
  }
}

}  // namespace saccade::formats
