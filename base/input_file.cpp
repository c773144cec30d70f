#include "base/input_file.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace saccade {

InputFile::InputFile(const std::string& path, std::int64_t limit)
    : file_(std::fopen(path.c_str(), "rbe"), std::fclose), limit_(static_cast<std::size_t>(limit)) {
  struct stat status {};
  if (!file_ || fstat(fileno(file_.get()), &status) != 0) throw InputError(std::strerror(errno));
  if (S_ISDIR(status.st_mode)) throw InputError("this is a folder, where a file is needed");
  if ((S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) && isatty(fileno(file_.get())) == 0)
    throw InputError("this is a device, where a file is needed");
  if (S_ISREG(status.st_mode)) stated_size_ = static_cast<std::size_t>(status.st_size);
  check_size(stated_size_);
}

std::size_t InputFile::size() {
  if (stated_size_ != 0) return stated_size_;
  read_on_to(SIZE_MAX);
  return held_.size();
}

std::string_view InputFile::peek(std::size_t offset, std::size_t count) {
  if (stated_size_ != 0 && (offset < held_from_ || offset + count > held_from_ + held_.size())) seek(offset);
  read_on_to(offset + count);
  return std::string_view(held_).substr(std::min(offset - held_from_, held_.size()), count);
}

std::string InputFile::read() && {
  if (held_from_ != 0) seek(0);
  held_.reserve(stated_size_);
  read_on_to(SIZE_MAX);
  return std::move(held_);
}

void InputFile::seek(std::size_t offset) {
  if (fseeko(file_.get(), static_cast<off_t>(offset), SEEK_SET) != 0) throw InputError(std::strerror(errno));
  held_from_ = offset;
  held_.clear();
}

void InputFile::read_on_to(std::size_t end) {
  char block[1 << 16];
  while (held_from_ + held_.size() < end && std::feof(file_.get()) == 0) {
    const std::size_t count = std::fread(block, 1, sizeof block, file_.get());
    if (std::ferror(file_.get()) != 0) throw InputError(std::strerror(errno));
    check_size(held_.size() + count);
    held_.append(block, count);
  }
}

void InputFile::check_size(std::size_t size) const {
  if (size > limit_)
    throw InputError(fmt::format("larger than the limit of {} bytes for such a file", limit_));
}

}  // namespace saccade
