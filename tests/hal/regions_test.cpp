// What a region means, on the reference. The harness holds every other backend to that.
#include <algorithm>

#include "hal/frames/layout.h"
#include "hal/harness/case.h"
#include "tests/support/support.h"

namespace saccade::hal {
namespace {

constexpr int kStoredWidth = 22, kStoredHeight = 14;
constexpr PixelFormat kYuvFormats[] = {PixelFormat::nv12, PixelFormat::i420, PixelFormat::yuyv,
                                       PixelFormat::uyvy};
constexpr PixelFormat kOtherFormats[] = {PixelFormat::rgb, PixelFormat::bgr, PixelFormat::rgba,
                                         PixelFormat::bgra, PixelFormat::grey};

Frame noise_frame(PixelFormat format, int rotation) {
  Frame frame{kStoredWidth, kStoredHeight, format};
  frame.rotation = rotation;
  harness::Random random(1);
  const auto planes = std::make_shared<std::vector<harness::Bytes>>();
  Plane* plane = frame.planes;
  for (const frames::PlaneSize& size : frames::plane_sizes(frame)) {
    harness::Bytes& bytes = planes->emplace_back(size.row_bytes * size.rows);
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random.between(0, 255));
    *plane++ = {bytes.data(), size.row_bytes, 0};
  }
  frame.owner = planes;
  return frame;
}

/// A rectangle of the stored frame as a frame of its own.
Frame cut_out(const Frame& frame, const Region& stored) {
  Frame skipped = frame, part = frame;
  skipped.width = stored.x;
  skipped.height = stored.y;
  part.width = stored.width;
  part.height = stored.height;
  Plane* plane = part.planes;
  for (const frames::PlaneSize& before : frames::plane_sizes(skipped)) {
    plane->data = static_cast<const char*>(plane->data) + before.rows * plane->pitch + before.row_bytes;
    ++plane;
  }
  return part;
}

/// Where a rectangle of the stored frame is seen, found by turning it clockwise a quarter at a time.
Region upright(Region region, int rotation) {
  for (int turned = 0; turned < rotation; turned += 90) {
    const int height = turned % 180 == 0 ? kStoredHeight : kStoredWidth;
    region = {height - region.y - region.height, region.x, region.height, region.width};
  }
  return region;
}

/// The network's input, with four numbers to a pixel.
std::vector<float> preprocessed(const Slot& slot, std::int64_t width, std::int64_t height) {
  Program program;
  const View image = add_image(program, Type::f32, 3, height, width);
  program.buffers[0].external = true;
  program.operations.push_back({"preprocess", Preprocess{image, Preprocess::Fit::letterbox}});
  const auto executable = make_backend({"reference"})->compile(program, {});
  executable->submit({slot});
  executable->collect();
  std::vector<float> values(4 * width * height);
  executable->read(0, 0, values.data());
  return values;
}

void check_against_cut_out(PixelFormat format, const Region& stored) {
  for (const int rotation : {0, 90, 180, 270}) {
    INFO("format ", static_cast<int>(format), ", turned ", rotation);
    const Frame frame = noise_frame(format, rotation);
    const Slot slot(frame, upright(stored, rotation));
    CHECK(preprocessed(slot, 31, 29) == preprocessed(cut_out(frame, stored), 31, 29));
    CHECK(preprocessed(slot, 5, 4) == preprocessed(cut_out(frame, stored), 5, 4));
  }
}

TEST_CASE("a region gives what the same pixels give as a picture") {
  for (const PixelFormat format : kYuvFormats) check_against_cut_out(format, {4, 2, 11, 7});
  for (const PixelFormat format : kOtherFormats) check_against_cut_out(format, {3, 5, 12, 6});
}

TEST_CASE("a region at an odd place of a YUV frame keeps the frame's colours") {
  for (const PixelFormat format : kYuvFormats) {
    for (const int rotation : {0, 90, 180, 270}) {
      const Frame frame = noise_frame(format, rotation);
      const Region region = upright({3, 5, 12, 7}, rotation);
      const std::vector<float> all = preprocessed(frame, frame.upright_width(), frame.upright_height());
      const std::vector<float> part = preprocessed({frame, region}, region.width, region.height);
      int wrong = 0;
      for (std::ptrdiff_t y = 1; y < region.height - 1; ++y) {
        const auto row = part.begin() + 4 * y * region.width;
        const auto same_row = all.begin() + 4 * ((region.y + y) * frame.upright_width() + region.x);
        wrong += std::equal(row + 4, row + 4 * region.width - 4, same_row + 4) ? 0 : 1;
      }
      CHECK_MESSAGE(wrong == 0, "format ", static_cast<int>(format), ", turned ", rotation);
    }
  }
}

TEST_CASE("a region that is not a part of the picture is refused") {
  const Frame frame = noise_frame(PixelFormat::nv12, 90);
  const auto refusal = [&](const Region& region) {
    return test::input_error([&] { preprocessed({frame, region}, 8, 8); });
  };
  CHECK(refusal({13, 21, 1, 1}).empty());
  CHECK(refusal({0, 0, 22, 14}) == "a region of 22x14 at 0,0 is not a part of a picture of 14x22");
  for (const Region& region :
       {Region{-1, 0, 4, 4}, Region{0, 0, 0, 4}, Region{0, 20, 4, 3}, Region{2, 0, INT32_MAX, 1}})
    CHECK(test::contains(refusal(region), "is not a part"));
}

TEST_CASE("a snapshot may be of a region") {
  const std::uint8_t greys[] = {1, 2, 3, 4, 5, 6};
  const Frame copy = snapshot({Frame{3, 2, PixelFormat::grey, {{greys, 3}}}, {1, 1, 2, 1}}, 2, 1);
  const auto* bytes = static_cast<const std::uint8_t*>(copy.planes[0].data);
  CHECK(std::vector<int>(bytes, bytes + 6) == std::vector<int>{5, 5, 5, 6, 6, 6});
}

}  // namespace
}  // namespace saccade::hal
