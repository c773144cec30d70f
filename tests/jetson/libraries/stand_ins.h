// What the stand-ins for NVIDIA's libraries and elements share with each other and with their tests. They lay
// out NVIDIA's structures by byte offset, from the published headers, and never use saccade's own
// declarations of them. "Device" memory is host memory.
//
// In another process than the test's, STAND_IN_JETPACK names the board, and STAND_IN_FOLDER a folder. A file
// there turns on the fault of its name, and the file `journal` gets a line for all that is taken, released or
// done wrongly.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <set>
#include <string>
#include <vector>

namespace stand_in {

struct Board {
  const char* name;
  int jetpack, sm;
  /// On JetPack 4, NvBufferColorFormat's NV12 and NV12_709. The code after each is its full range.
  int nv12, nv12_709;
};

const Board& board();

struct Colour {
  bool bt709 = false, full_range = false;
};

/// An NV12 picture in NVMM, whose planes have different pitches. It serves as its own EGLImage, and the
/// address of each plane as its CUarray and its texture.
class Surface {
 public:
  Surface(int width, int height, Colour colour, bool block_linear);
  Surface(const Surface&) = delete;
  Surface& operator=(const Surface&) = delete;
  ~Surface();

  /// Null where there is none.
  static Surface* with_descriptor(int descriptor);
  static Surface* at(const void* luma);
  /// Of the bytes that an NVMM buffer maps to.
  static Surface& described_by(const void* payload);

  /// As the driver does when its device is closed, whoever holds the buffer. The pixels become junk.
  void free();

  std::uint8_t* luma(int row = 0) { return &pixels_[std::size_t{1} * row * luma_pitch]; }
  std::uint8_t* chroma(int row = 0) { return luma(height) + std::size_t{1} * row * chroma_pitch; }

  const int width, height, luma_pitch, chroma_pitch;
  const Colour colour;
  const bool block_linear;
  int descriptor = 0;  ///< The lowest that was free, so a number is soon used again.
  /// An NvBuffer on JetPack 4, and an NvBufSurface after that.
  std::vector<char> payload;
  /// The descriptor is the consumer's to release for each frame, and not the pool's.
  bool openmax = false;
  std::atomic<bool> freed{false}, descriptor_closed{false};
  std::atomic<int> writes{0};  ///< Pictures that it has held.

 private:
  void describe_as_surface();

  std::vector<std::uint8_t> pixels_;
  std::vector<char> parameters_;
};

/// Forgets everything. From now on this is the board, and the functions named in `faults` fail.
void reset(const std::string& board_name, std::set<std::string> faults = {});
bool has_fault(const std::string& name);
/// Resources that have not been released, and a line for each call that was out of order.
std::vector<std::string> complaints();

void note(const std::string& line);
void complain(const std::string& complaint);
/// `kind` on `object` may be taken only while `parent` is held on it, and given back only before that is.
void acquire(const std::string& kind, const void* object, const char* parent = "");
void release(const std::string& kind, const void* object);
bool is_held(const std::string& kind, const void* object);

/// Whether EGL would find a display. It needs none, but cannot use a remote one.
bool egl_works();
/// For each library as it starts: by then it is too late to load libgomp.
void use_up_static_tls();

template <class T>
void put(void* structure, std::size_t offset, T value) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may well be a pointer
  std::memcpy(static_cast<char*>(structure) + offset, &value, sizeof(T));
}

template <class T>
T get(const void* structure, std::size_t offset) {
  T value;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may well be a pointer
  std::memcpy(&value, static_cast<const char*>(structure) + offset, sizeof(T));
  return value;
}

}  // namespace stand_in
