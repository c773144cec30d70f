// Colour bars through each backend's pre-processing, against the standards' own equations.
#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "hal/device/backend.h"
#include "hal/frames/driver.h"
#include "hal/frames/import.h"
#include "hal/frames/layout.h"
#include "tests/support/support.h"

namespace saccade::test {
namespace {

using Triple = std::array<double, 3>;

constexpr int kBars = 8;
constexpr Triple kColours[kBars] = {{255, 255, 255}, {191, 191, 0}, {0, 191, 191}, {0, 255, 0},
                                    {191, 0, 191},   {255, 0, 0},   {40, 90, 230}, {0, 0, 0}};
constexpr int kWidth = 96;
constexpr int kHeight = 32;

/// The lower half has the bars in reverse, so that a wrong pitch or row shows.
Triple colour_at(int x, int y, int width, int height) {
  const int bar = x * kBars / width;
  return kColours[y < height / 2 ? bar : kBars - 1 - bar];
}

/// ITU-R BT.601 and BT.709, forwards.
Triple to_yuv(Triple rgb, const Frame& frame) {
  const double red = frame.matrix == ColourMatrix::bt601 ? 0.299 : 0.2126;
  const double blue = frame.matrix == ColourMatrix::bt601 ? 0.114 : 0.0722;
  const double y = (red * rgb[0] + (1 - red - blue) * rgb[1] + blue * rgb[2]) / 255;
  const double u = (rgb[2] / 255 - y) / (2 * (1 - blue));
  const double v = (rgb[0] / 255 - y) / (2 * (1 - red));
  if (frame.full_range) return {255 * y, 128 + 255 * u, 128 + 255 * v};
  return {16 + 219 * y, 128 + 224 * u, 128 + 224 * v};
}

/// Writes one pixel, and the chroma that it shares.
void put(const Frame& frame, int x, int y, Triple rgb) {
  const Triple yuv = to_yuv(rgb, frame);
  const auto set = [&](int plane, int column, int row, double value) {
    auto* bytes = static_cast<std::uint8_t*>(const_cast<void*>(frame.planes[plane].data));
    bytes[row * frame.planes[plane].pitch + column] =
        static_cast<std::uint8_t>(std::lround(std::min(value, 255.)));
  };
  const auto packed = [&](int size, bool reversed) {
    for (int c = 0; c < 3; ++c) set(0, size * x + c, y, rgb[reversed ? 2 - c : c]);
  };
  const int pair = x / 2;
  switch (frame.format) {
    case PixelFormat::rgb: return packed(3, false);
    case PixelFormat::bgr: return packed(3, true);
    case PixelFormat::rgba: return packed(4, false);
    case PixelFormat::bgra: return packed(4, true);
    case PixelFormat::grey: return set(0, x, y, rgb[1]);
    case PixelFormat::nv12:
      return set(0, x, y, yuv[0]), set(1, 2 * pair, y / 2, yuv[1]), set(1, 2 * pair + 1, y / 2, yuv[2]);
    case PixelFormat::i420:
      return set(0, x, y, yuv[0]), set(1, pair, y / 2, yuv[1]), set(2, pair, y / 2, yuv[2]);
    case PixelFormat::yuyv:
      return set(0, 2 * x, y, yuv[0]), set(0, 4 * pair + 1, y, yuv[1]), set(0, 4 * pair + 3, y, yuv[2]);
    case PixelFormat::uyvy:
      return set(0, 2 * x + 1, y, yuv[0]), set(0, 4 * pair, y, yuv[1]), set(0, 4 * pair + 2, y, yuv[2]);
  }
}

/// Each row is followed by junk.
Frame bars(Frame frame) {
  const auto planes = std::make_shared<std::array<std::vector<std::uint8_t>, 3>>();
  std::minstd_rand junk(7);
  int index = 0;
  for (const hal::frames::PlaneSize& size : hal::frames::plane_sizes(frame)) {
    const int pitch = size.row_bytes + 37 + index;
    std::vector<std::uint8_t>& bytes = (*planes)[index];
    bytes.resize(static_cast<std::size_t>(pitch) * size.rows);
    for (int row = 0; row < size.rows; ++row)
      for (int x = size.row_bytes; x < pitch; ++x) bytes[row * pitch + x] = static_cast<std::uint8_t>(junk());
    frame.planes[index++] = {bytes.data(), pitch};
  }
  frame.owner = planes;
  for (int y = 0; y < frame.height; ++y)
    for (int x = 0; x < frame.width; ++x) put(frame, x, y, colour_at(x, y, frame.width, frame.height));
  return frame;
}

/// Every format, matrix and range at a small odd size, and the decoders' formats at awkward real ones.
const std::vector<Frame>& all_bars() {
  static const std::vector<Frame> frames = [] {
    std::vector<Frame> made;
    const auto add = [&](int width, int height, PixelFormat format, ColourMatrix matrix, bool full) {
      made.push_back(bars({width, height, format, {}, Memory::host, matrix, full}));
    };
    for (PixelFormat format : {PixelFormat::nv12, PixelFormat::i420, PixelFormat::yuyv, PixelFormat::uyvy})
      for (ColourMatrix matrix : {ColourMatrix::bt601, ColourMatrix::bt709})
        for (bool full : {false, true}) add(full ? 95 : 161, 53, format, matrix, full);
    for (PixelFormat format :
         {PixelFormat::rgb, PixelFormat::bgr, PixelFormat::rgba, PixelFormat::bgra, PixelFormat::grey})
      add(95, 53, format, ColourMatrix::bt601, false);
    for (PixelFormat format : {PixelFormat::nv12, PixelFormat::i420, PixelFormat::yuyv}) {
      add(1818, 452, format, ColourMatrix::bt709, false);
      add(854, 480, format, ColourMatrix::bt601, false);
    }
    return made;
  }();
  return frames;
}

class Preprocessor {
 public:
  explicit Preprocessor(const char* backend_name) {
    hal::BackendRequest request;
    request.kind = backend_name;
    request.precision = hal::Precision::fp32;
    request.threads = 1;
    backend = hal::open_backend(request);
    hal::Program program;
    program.buffers.push_back({kWidth * kHeight * 4 * sizeof(float), nullptr, true});
    hal::Preprocess preprocess;
    preprocess.output = {
        0, hal::Type::f32, 0, {1, 3, kHeight, kWidth}, {4 * kWidth * kHeight, 1, 4 * kWidth, 4}};
    program.operations.push_back({"preprocess", preprocess});
    executable_ = backend->compile(program, {});
  }

  /// The worst error, in levels, everywhere but where two bars blend. The picture's own edges count.
  double error(const Frame& frame) {
    executable_->submit({frame});
    executable_->collect();
    std::vector<float> out(kWidth * kHeight * 4);
    executable_->read(0, 0, out.data());
    double worst = 0;
    for (int y = 0; y < kHeight; ++y) {
      for (int x = 0; x < kWidth; ++x) {
        const auto near = [&](int dx, int dy) {
          return colour_at(std::clamp(x + dx, 0, kWidth - 1), std::clamp(y + dy, 0, kHeight - 1), kWidth,
                           kHeight);
        };
        const Triple wanted = near(0, 0);
        if (near(-3, 0) != wanted || near(3, 0) != wanted || near(0, -3) != wanted || near(0, 3) != wanted)
          continue;
        for (int c = 0; c < 3; ++c) {
          const double level = wanted[frame.format == PixelFormat::grey ? 1 : c];
          worst = std::max(worst, std::abs(out[(y * kWidth + x) * 4 + c] - level));
        }
      }
    }
    return worst;
  }

  std::unique_ptr<hal::Backend> backend;

 private:
  std::unique_ptr<hal::Executable> executable_;
};

void check_bars(Preprocessor& preprocessor, const std::function<Frame(const Frame&)>& place) {
  double worst = 0;
  for (const Frame& frame : all_bars()) {
    INFO("format ", static_cast<int>(frame.format), ", matrix ", static_cast<int>(frame.matrix),
         ", full range ", frame.full_range, ", ", frame.width, "x", frame.height);
    const double error = preprocessor.error(place(frame));
    CHECK(error <= 2);
    worst = std::max(worst, error);
  }
  MESSAGE("the worst error is ", worst, " levels");
}

/// What a Jetson's EGL gives for a block-linear surface: a CUDA array for each plane.
Frame as_textures(const Frame& frame) {
  using hal::frames::call;
  struct ArrayDescription {
    std::size_t width, height;
    int format;
    unsigned channels;
  };
  struct Place {
    std::size_t x, y;
    int memory_type;
    const void* host;
    void* device;
    void* array;
    std::size_t pitch;
  };
  struct Copy2d {
    Place from, to;
    std::size_t row_bytes, rows;
  };
  constexpr int kUnsignedBytes = 1, kHost = 1, kArray = 3;
  if (frame.format != PixelFormat::nv12 && frame.format != PixelFormat::i420) return frame;
  const hal::frames::ContextScope scope(0);
  const auto lease = std::make_shared<hal::frames::Lease>(0, nullptr);
  std::vector<void*> arrays;
  for (const hal::frames::PlaneSize& size : hal::frames::plane_sizes(frame)) {
    const Plane& plane = frame.planes[arrays.size()];
    const unsigned channels = frame.format == PixelFormat::nv12 && !arrays.empty() ? 2 : 1;
    const auto row_bytes = static_cast<std::size_t>(size.row_bytes),
               rows = static_cast<std::size_t>(size.rows);
    const ArrayDescription description{row_bytes / channels, rows, kUnsignedBytes, channels};
    void* array = nullptr;
    call("cuArrayCreate_v2", &array, &description);
    lease->on_release([array] { call("cuArrayDestroy", array); });
    const Copy2d copy{{0, 0, kHost, plane.data, nullptr, nullptr, static_cast<std::size_t>(plane.pitch)},
                      {0, 0, kArray, nullptr, nullptr, array, 0},
                      row_bytes,
                      rows};
    call("cuMemcpy2D_v2", &copy);
    arrays.push_back(array);
  }
  call("cuCtxSynchronize");
  Frame described = frame;
  described.owner = lease;
  return hal::frames::import_arrays(arrays.data(), described, 0);
}

Frame in_pinned_memory(const Frame& frame) {
  const hal::frames::SharedMemory memory = hal::frames::allocate_pinned(hal::frames::packed_size(frame), 0);
  Frame pinned = hal::frames::pack_frame(frame, memory.host, memory.device);
  pinned.memory = Memory::device;
  pinned.owner = memory.owner;
  return pinned;
}

Frame as_it_is(const Frame& frame) { return frame; }

TEST_CASE("colour bars are within 2 levels on the CPU") {
  for (const char* backend_name : {"reference", "cpu"}) {
    Preprocessor preprocessor(backend_name);
    check_bars(preprocessor, as_it_is);
  }
}

TEST_CASE("colour bars are within 2 levels on the GPU, from host, device and pinned memory" * needs_gpu()) {
  Preprocessor preprocessor("cuda");
  check_bars(preprocessor, as_it_is);
  check_bars(preprocessor, [&](const Frame& frame) { return preprocessor.backend->upload(frame); });
  check_bars(preprocessor, in_pinned_memory);
}

TEST_CASE("colour bars are within 2 levels on the GPU, from textures" * needs_gpu()) {
  Preprocessor preprocessor("cuda");
  REQUIRE(as_textures(all_bars().front()).memory == Memory::texture);
  check_bars(preprocessor, as_textures);
}

}  // namespace
}  // namespace saccade::test
