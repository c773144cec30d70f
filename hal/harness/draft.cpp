#include <algorithm>
#include <cstring>
#include <numeric>

#include "hal/frames/layout.h"
#include "hal/harness/case.h"

namespace saccade::hal::harness {
namespace {

void store(const View& view, Cell cell, float value, Bytes& bytes) {
  const float scale = view.scale.empty() ? 1 : view.scale[cell.channel % view.scale.size()];
  const std::int8_t zero =
      view.zero_point.empty() ? 0 : view.zero_point[cell.channel % view.zero_point.size()];
  Tensor{reinterpret_cast<char*>(bytes.data()), 0, view.type, &scale, &zero, {}}.store(0, {cell.offset, 0},
                                                                                       value);
}

void scramble(Bytes& bytes, Random& random) {
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    const std::uint64_t bits = random.bits();
    std::memcpy(&bytes[at], &bits, std::min<std::size_t>(8, bytes.size() - at));
  }
}

void visit_from(const View& view, std::size_t axis, Cell cell, const std::function<void(Cell)>& visit) {
  if (axis == view.dims.size()) return visit(cell);
  const Cell step{view.strides[axis], axis == 1 ? 1 : 0};
  for (int i = 0; i < view.dims[axis]; ++i) visit_from(view, axis + 1, advance(cell, step, i), visit);
}

}  // namespace

void for_each_cell(const View& view, const std::function<void(Cell)>& visit) {
  visit_from(view, 0, {view.offset, 0}, visit);
}

float tolerance_of(const Activation& activation, Type type) {
  if (activation.kind < Activation::logistic) return 0;
  return type == Type::f32 ? kFloatTolerance : kSmoothTolerance;
}

Draft::Draft(int number) : Random(number), serial_(number - 1) {
  case_.options.batch = pick({1, 1, 1, 2, 3, 4});
  case_.contents.resize(one_in(3) ? between(1, case_.options.batch) : case_.options.batch);
  case_.options.guards = !one_in(5);  // Only without them do buffers share memory.
  case_.options.shuffle = one_in(4) ? 0 : number;
}

int Draft::channels(int most) {
  const int count =
      one_in(2) ? pick({8, 16, 24, 32, 48, 64, 80, 96, 128, 255, 256}) : between(1, pick({9, 70, 300}));
  return count <= most ? count : between(1, most);
}

Activation Draft::activation(bool piecewise_linear) {
  const auto kind =
      static_cast<Activation::Kind>(between(0, piecewise_linear ? Activation::hard_swish : Activation::mish));
  if (kind == Activation::leaky) return {kind, pick({0.F, 0.1F, 0.1F, -0.5F, 1.5F}), 0};
  if (kind == Activation::clip) return {kind, pick({0.F, -1.F}), pick({6.F, 0.75F})};
  return {kind, 0, 0};
}

View Draft::adopt(View view, bool external) {
  Buffer& buffer = program().buffers.back();
  buffer.external = external;
  for (std::vector<Bytes>& sample : case_.contents) {
    sample.resize(program().buffers.size());
    if (!external) continue;
    sample.back().assign(buffer.bytes, 0xFF);
    if (view.type == Type::i8) scramble(sample.back(), *this);
  }
  if (view.type != Type::i8) return view;
  const std::int64_t count = view.dims.size() < 2 || one_in(5) ? 1 : view.dims[1];
  const bool zero_for_each = one_in(2);
  int zero = one_in(4) ? pick({0, -128, 127}) : between(-100, 60);
  for (std::int64_t c = 0; c < count; ++c) {
    if (zero_for_each) zero = between(-100, 60);
    view.scale.push_back(real(0.012F, 0.03F));
    view.zero_point.push_back(static_cast<std::int8_t>(zero));
  }
  return view;
}

View Draft::image(Type type, std::int64_t channels, std::int64_t height, std::int64_t width) {
  if (one_in(30)) return tensor(type, {1, channels, height, width});
  const bool wider = one_in(3);
  const int before = !wider      ? 0
                     : one_in(8) ? between(1, 9)
                                 : between(0, 2) * kChannelAlignment / size_of(type);
  const int after = wider ? between(0, 20) : 0;
  return slice(adopt(add_image(program(), type, before + channels + after, height, width), true), before,
               channels);
}

View Draft::intermediate(Type type, std::int64_t channels, std::int64_t height, std::int64_t width) {
  return adopt(add_image(program(), type, channels, height, width), false);
}

View Draft::network_input(Type type, std::int64_t channels, std::int64_t height, std::int64_t width,
                          bool external) {
  const int buffer = static_cast<int>(program().buffers.size());
  program().buffers.emplace_back().bytes = height * width * 4 * size_of(type);
  return adopt({buffer, type, 0, {1, channels, height, width}, {height * width * 4, 1, width * 4, 4}},
               external);
}

View Draft::dense(Type type, const Dims& dims) {
  View view{static_cast<int>(program().buffers.size()), type, 0, dims, dims};
  std::int64_t size = 1;
  for (std::size_t axis = dims.size(); axis-- > 0; size *= dims[axis]) view.strides[axis] = size;
  program().buffers.emplace_back().bytes = size * size_of(type);
  return adopt(view, true);
}

View Draft::tensor(Type type, const Dims& dims) {
  if (one_in(3)) return dense(type, dims);
  std::vector<int> order(dims.size());
  std::iota(order.begin(), order.end(), 0);
  for (int i = 1; i < static_cast<int>(order.size()); ++i) std::swap(order[i], order[between(0, i)]);
  View view{static_cast<int>(program().buffers.size()), type, pick({0, 0, 3}), dims, dims};
  std::int64_t size = one_in(8) ? 2 : 1;
  const std::int64_t lead = view.offset;
  for (const int axis : order) {
    const bool reversed = one_in(10);
    view.strides[axis] = reversed ? -size : size;
    if (reversed) view.offset += size * (dims[axis] - 1);
    size *= dims[axis] + pick({0, 0, 0, 1});
  }
  program().buffers.emplace_back().bytes = (lead + size) * size_of(type);
  return adopt(view, true);
}

View Draft::filled(View view) {
  if (view.type == Type::i8) return view;  // Its junk will do.
  return filled(std::move(view), [&] { return real(-2, 2); });
}

View Draft::filled(View view, const std::function<float()>& next) {
  for (std::vector<Bytes>& sample : case_.contents)
    for_each_cell(view, [&](Cell cell) { store(view, cell, next(), sample[view.buffer]); });
  return view;
}

void Draft::freeze(const View& view) {
  Buffer& buffer = program().buffers[view.buffer];
  buffer.constant = std::make_shared<const Bytes>(case_.contents.front()[view.buffer]);
  buffer.external = false;
  for (std::vector<Bytes>& sample : case_.contents) sample[view.buffer].clear();
}

Frame Draft::frame() {
  Frame made;
  made.width = between(1, pick({12, 200, 200, 700}));
  made.height = between(1, pick({12, 150, 150, 400}));
  made.format =
      static_cast<PixelFormat>((serial_ + case_.slots.size()) % (static_cast<int>(PixelFormat::uyvy) + 1));
  made.matrix = pick({ColourMatrix::bt601, ColourMatrix::bt709});
  made.full_range = one_in(2);
  made.rotation = pick({0, 0, 0, 90, 180, 270});
  const auto planes = std::make_shared<std::vector<Bytes>>();
  Plane* plane = made.planes;
  for (const frames::PlaneSize& size : frames::plane_sizes(made)) {
    const int pitch = size.row_bytes + pick({0, 0, 1, 14}), lead = pick({0, 0, 1});
    // The last row ends where the memory does, so that a sanitiser sees a read beyond it.
    Bytes& bytes = planes->emplace_back(lead + pitch * (size.rows - 1) + size.row_bytes);
    scramble(bytes, *this);
    *plane++ = {bytes.data() + lead, pitch, 0};
  }
  made.owner = planes;
  return made;
}

Region Draft::region(const Frame& frame) {
  Region part = whole(frame);
  if (one_in(3)) return part;
  const auto narrow = [&](int& start, int& length) {
    const int side = length;
    length = between(1, one_in(4) ? std::min(side, 4) : side);
    start = pick({0, side - length, between(0, side - length), between(0, side - length)});
  };
  narrow(part.x, part.width);
  narrow(part.y, part.height);
  return part;
}

void Draft::add_slots() {
  std::vector<Slot>& slots = case_.slots;
  while (slots.size() < case_.contents.size()) {
    const Frame source = !slots.empty() && one_in(3) ? slots.back().frame : frame();
    slots.emplace_back(source, region(source));
  }
}

void Draft::allow(float tolerance) { case_.tolerance += tolerance; }

}  // namespace saccade::hal::harness
