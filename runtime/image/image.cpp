#include "runtime/image/image.h"

#include <dirent.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "base/files.h"
#include "base/input_file.h"
#include "base/log.h"
#include "runtime/image/codecs.h"

namespace saccade {
namespace {

bool has_at(std::string_view bytes, std::size_t at, std::string_view magic) {
  return bytes.size() >= at && bytes.substr(at, magic.size()) == magic;
}

bool is_jpeg(std::string_view bytes) { return has_at(bytes, 0, "\xff\xd8\xff"); }
bool is_png(std::string_view bytes) { return has_at(bytes, 0, "\x89PNG"); }
bool is_webp(std::string_view bytes) { return has_at(bytes, 0, "RIFF") && has_at(bytes, 8, "WEBP"); }
/// Text may begin with "BM" too, but not go on with the size of a header.
bool is_bmp(std::string_view bytes) { return has_at(bytes, 0, "BM") && has_at(bytes, 15, {"\0\0\0", 3}); }

struct Codec {
  bool (*recognises)(std::string_view start);
  Image (*decode)(std::string_view bytes, const std::string& name, std::int64_t max_pixels);
};

constexpr Codec kCodecs[] = {
    {is_jpeg, decode_jpeg}, {is_png, decode_png}, {is_webp, decode_webp}, {is_bmp, decode_bmp}};

/// Null for none. The first 32 bytes are enough.
const Codec* codec_for(std::string_view start) {
  for (const Codec& codec : kCodecs)
    if (codec.recognises(start)) return &codec;
  return nullptr;
}

bool has_extension(const std::string& name, std::initializer_list<const char*> extensions) {
  return std::find(extensions.begin(), extensions.end(), extension_of(name)) != extensions.end();
}

/// What people most often have in place of a picture that can be read.
const char* describe(std::string_view bytes) {
  const std::size_t first = bytes.find_first_not_of(" \t\r\n");
  if (bytes.empty()) return "the file is empty";
  if (first != std::string_view::npos && bytes[first] == '<') return "it is a web page, not an image";
  if (has_at(bytes, 0, "version https://git-lfs")) return "it is a Git LFS pointer: run `git lfs pull`";
  if (has_at(bytes, 4, "ftyphei") || has_at(bytes, 4, "ftypavif"))
    return "it is a HEIF or AVIF image: convert it to JPEG or PNG";
  if (has_at(bytes, 0, "GIF8") || has_at(bytes, 0, "II*") || has_at(bytes, 0, {"MM\0*", 4}))
    return "it is a GIF or TIFF image: convert it to JPEG or PNG";
  return "it is not a JPEG, PNG, WebP or BMP picture";
}

bool is_other_picture(const std::string& name) {
  return has_extension(name, {".avif", ".gif", ".heic", ".heif", ".tif", ".tiff"});
}

/// A key whose plain order puts numbers in order of value: each run of digits is led by its length.
std::string natural_key(const std::string& name) {
  std::string key;
  for (std::size_t at = 0; at < name.size();) {
    const std::size_t end = std::min(name.find_first_not_of("0123456789", at), name.size());
    if (end == at) {
      key += name[at++];
      continue;
    }
    at = std::min(name.find_first_not_of('0', at), end);
    key += '0';
    key += static_cast<char>(end - at);
    key.append(name, at, end - at);
    at = end;
  }
  return key;
}

}  // namespace

Image::Image(int columns, int rows) : width(columns), height(rows), pixels(std::size_t{3} * columns * rows) {}

Frame to_frame(Image image) {
  const auto owner = std::make_shared<const Image>(std::move(image));
  Frame frame;
  frame.width = owner->width;
  frame.height = owner->height;
  frame.planes[0] = {owner->pixels.data(), 3 * owner->width};
  frame.owner = owner;
  return frame;
}

Image to_image(const Frame& rgb) {
  if (rgb.format != PixelFormat::rgb || rgb.memory != Memory::host)
    throw Error("only an RGB frame in host memory can become an image");
  Image image(rgb.width, rgb.height);
  const auto* row = static_cast<const std::uint8_t*>(rgb.planes[0].data);
  for (int y = 0; y < rgb.height; ++y, row += rgb.planes[0].pitch)
    std::memcpy(image.row(y), row, std::size_t{3} * rgb.width);
  return image;
}

void check_image_size(std::int64_t width, std::int64_t height, const std::string& name,
                      std::int64_t max_pixels) {
  if (width > kMaxImageSide || height > kMaxImageSide || width * height > max_pixels)
    throw InputError(fmt::format("{}: {}x{} is past the limit of {} pixels a side and {} in all", name, width,
                                 height, kMaxImageSide, max_pixels));
}

Frame decode_image(std::string_view bytes, const std::string& name, std::int64_t max_pixels) {
  if (const Codec* codec = codec_for(bytes)) return to_frame(codec->decode(bytes, name, max_pixels));
  throw InputError(fmt::format("{}: {}", name, describe(bytes)));
}

Frame read_image(const std::string& path) {
  const std::string bytes = in_file(path, [&] {
    InputFile file(path, kMaxImageBytes);
    const std::string_view head = file.peek(0, 256);
    if (codec_for(head) == nullptr) throw InputError(describe(head));
    return std::move(file).read();
  });
  return decode_image(bytes, path);
}

bool is_image(const std::string& path) {
  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) return false;
  if (has_extension(path, {".jpg", ".jpeg", ".png", ".webp", ".bmp"})) return true;
  if (has_extension(path, {".mjpg", ".mjpeg"})) return false;  // JPEGs end to end are a video.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  char start[32];
  const std::string_view bytes(start, file ? std::fread(start, 1, sizeof start, file.get()) : 0);
  return codec_for(bytes) != nullptr;
}

std::vector<std::string> list_images(const std::string& folder) { return list_files(folder, is_image); }

std::vector<std::string> list_files(const std::string& folder, bool (*wanted)(const std::string& path)) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(folder.c_str()), closedir);
  if (!directory) throw InputError(fmt::format("{}: {}", folder, std::strerror(errno)));
  const std::string prefix = folder.back() == '/' ? folder : folder + "/";
  std::vector<std::pair<std::string, std::string>> keyed;
  std::vector<std::string> unread;
  while (const dirent* entry = readdir(directory.get())) {
    const std::string name = entry->d_name;
    if (name[0] == '.' || entry->d_type == DT_DIR) continue;
    if (wanted(prefix + name))
      keyed.emplace_back(natural_key(name), prefix + name);
    else if (is_other_picture(name))
      unread.push_back(name);
  }
  if (!unread.empty())
    log::warn("{}: only JPEG, PNG, WebP and BMP pictures are read, so {} passed over, such as {}", folder,
              unread.size() == 1 ? "one is" : fmt::format("{} are", unread.size()),
              *std::min_element(unread.begin(), unread.end()));
  std::sort(keyed.begin(), keyed.end());
  std::vector<std::string> paths;
  paths.reserve(keyed.size());
  for (auto& entry : keyed) paths.push_back(std::move(entry.second));
  return paths;
}

}  // namespace saccade
