#include "pipelines/drawing/gallery.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/files.h"
#include "base/url.h"
#include "pipelines/drawing/annotate.h"
#include "pipelines/sources/common/settings.h"
#include "pipelines/sources/common/uri.h"
#include "saccade/error.h"

namespace saccade::drawing {
namespace {

namespace fs = std::filesystem;

bool names_picture(const std::string& path) {
  const std::string extension = extension_of(path);
  return extension == ".jpg" || extension == ".jpeg" || extension == ".png";
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool same_place(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

/// Empty for a camera or a URL.
std::string local_path(const std::string& input) {
  sources::CameraSettings settings;
  settings.uri = input;
  return sources::kind_of(settings) == sources::SourceKind::files ? sources::path_of(input) : "";
}

void check_writable(const fs::path& folder, const std::string& out) {
  if (access(folder.c_str(), W_OK | X_OK) != 0)
    throw InputError(fmt::format("cannot write {}: {}", out, std::strerror(errno)));
}

/// For a camera: its address, less credentials and query, in letters that any file system takes.
std::string stem_of_camera(const std::string& uri) {
  const std::optional<Url> url = parse_url(uri, Password::as_typed);
  std::string stem = url ? url->location() : sources::redact(uri);
  stem = stem.substr(0, stem.find('?'));
  std::string safe;
  for (const char c : stem.substr(0, 100)) {
    const bool plain = (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '.';
    if (plain || (!safe.empty() && safe.back() != '-')) safe += plain ? c : '-';
  }
  return safe;
}

}  // namespace

Gallery::Gallery(std::string out, const std::vector<std::string>& inputs) : out_(std::move(out)) {
  folder_ =
      inputs.size() > 1 || is_folder(local_path(inputs.front())) || is_folder(out_) || out_.back() == '/';
  if (folder_)
    check_folder(inputs);
  else
    check_file(inputs.front());
}

void Gallery::check_file(const std::string& input) const {
  check_writable(folder_of(out_), out_);
  if (same_place(out_, local_path(input))) throw InputError(out_ + ": --draw would replace its own input");
  if (names_picture(out_)) return;
  if (is_image(local_path(input)))
    throw InputError(out_ + ": a picture's name must end in .jpg or .png, and a folder's in a slash");
  open_video_writer(out_);
}

void Gallery::check_folder(const std::vector<std::string>& inputs) const {
  for (const std::string& input : inputs) {
    const fs::path path = local_path(input);
    if (!path.empty() && same_place(out_, is_folder(path) ? path : folder_of(path)))
      throw InputError(out_ + ": --draw would replace the inputs in this folder; name another");
  }
  std::error_code error;
  if (!is_folder(out_) && (names_picture(out_) || fs::exists(out_, error)))
    throw InputError(out_ + ": with several inputs or a folder, --draw names a folder");
  fs::create_directories(out_, error);
  if (!is_folder(out_)) throw InputError(fmt::format("cannot create {}: {}", out_, error.message()));
  check_writable(out_, out_);
}

std::string Gallery::path_for(const FrameResult& result) {
  if (!folder_) return out_;
  const fs::path file = result.file;
  const std::string stem = file.empty() ? stem_of_camera(result.camera) : file.stem().string();
  const std::string extension = !result.still         ? ".mp4"
                                : names_picture(file) ? file.extension().string()
                                                      : ".jpg";
  std::string name = stem + extension;
  for (int copy = 2; !names_.insert(name).second; ++copy)
    name = fmt::format("{}-{}{}", stem, copy, extension);
  return (fs::path(out_) / name).string();
}

void Gallery::add(const FrameResult& result) {
  Reel& reel = reels_[result.camera];
  if (reel.path.empty() || (!result.file.empty() && result.file_index == 0)) {
    finish(reel);
    reel = {path_for(result), nullptr, std::nullopt, result.width, result.height};
    if (!names_picture(reel.path)) {
      reel.video = open_video_writer(reel.path);
      reel.width += reel.width % 2;
      reel.height += reel.height % 2;
    }
  }
  Image picture = annotate(result, reel.width, reel.height);
  if (reel.video)
    reel.video->write(std::move(picture), result.pts_ms);
  else if (result.still)
    write_picture(reel.path, std::move(picture));
  else
    reel.last = std::move(picture);
}

void Gallery::finish() {
  for (auto& reel : reels_) finish(reel.second);
  reels_.clear();
}

void Gallery::abandon() {
  if (!folder_) reels_.clear();
  finish();
}

void Gallery::finish(Reel& reel) {
  if (reel.last) write_picture(reel.path, std::move(*reel.last));
  if (!reel.video) return;
  reel.video->finish();
  ++written_;
}

void Gallery::write_picture(const std::string& path, Image picture) {
  const Frame frame = to_frame(std::move(picture));
  write_file(path, extension_of(path) == ".png" ? encode_png(frame) : encode_jpeg(frame, 92));
  ++written_;
}

}  // namespace saccade::drawing
