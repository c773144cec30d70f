#include "runtime/plan/program_builder.h"

#include <algorithm>

#include "runtime/graph/builder.h"
#include "runtime/plan/views.h"

namespace saccade::plan {
namespace {

std::int64_t pixel_stride(std::int64_t channels, hal::Type type) {
  const std::int64_t step = hal::kChannelAlignment / hal::size_of(type);
  return (channels + step - 1) / step * step;
}

}  // namespace

ProgramBuilder::ProgramBuilder(const Graph& graph, const Storage& storage)
    : graph_(graph), storage_(storage) {}

void ProgramBuilder::emit(decltype(hal::Operation::op) op) {
  hal::Operation operation{name_, std::move(op)};
  const std::vector<const hal::View*> outputs = hal::outputs_of(operation);
  if (outputs.empty() || hal::element_count(*outputs[0]) > 0)
    program_.operations.push_back(std::move(operation));
}

hal::View ProgramBuilder::in_new_buffer(hal::View view) {
  view.buffer = static_cast<int>(program_.buffers.size());
  program_.buffers.emplace_back().bytes = view.dims[0] * view.strides[0] * hal::size_of(view.type);
  return view;
}

hal::View ProgramBuilder::new_dense(const hal::View& like) {
  hal::View view = like;
  view.offset = 0;
  view.strides = views::dense(like.dims).strides;
  return in_new_buffer(view);
}

hal::View ProgramBuilder::new_image(const hal::View& like) {
  return in_new_buffer(views::channels_last(like, pixel_stride(like.dims[1], like.type)));
}

hal::View ProgramBuilder::new_input_image(const hal::View& like) {
  return in_new_buffer(views::channels_last(like, kInputPixelStride));
}

hal::View ProgramBuilder::new_like(ValueId value, const hal::View& like) {
  return storage_.is_image(value) ? new_image(like) : new_dense(like);
}

hal::View ProgramBuilder::new_constant(const Shape& dims, const std::vector<float>& numbers) {
  hal::View view = new_dense(views::dense(dims));
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(numbers.data());
  program_.buffers.back().constant =
      std::make_shared<const std::vector<std::uint8_t>>(bytes, bytes + numbers.size() * sizeof(float));
  return view;
}

hal::View ProgramBuilder::copy(const hal::View& from, const hal::View& to) {
  if (!views::identical(from, to)) emit(hal::Copy{from, to});
  return to;
}

hal::View ProgramBuilder::write(ValueId value) {
  const hal::View encoding = storage_.encoding(value);
  const Storage::Place place = storage_.place(value);
  if (place.block < 0) return homes_[value] = new_like(value, encoding);

  hal::View view =
      views::channels_last(encoding, pixel_stride(storage_.block_channels(place.block), encoding.type));
  if (block_buffers_.count(place.block) == 0) block_buffers_[place.block] = in_new_buffer(view).buffer;
  view.buffer = block_buffers_[place.block];
  view.offset = place.channel;
  return homes_[value] = view;
}

void ProgramBuilder::alias(ValueId value, const hal::View& view) {
  if (hal::element_count(view) > 0 && hal::same_encoding(view, storage_.encoding(value)))
    homes_[value] = view;
  else
    copy(view, write(value));
}

template <class Make>
hal::View ProgramBuilder::once(std::map<ValueId, hal::View>& made, ValueId value, Make make) {
  if (made.count(value) == 0) made.emplace(value, make());
  return made.at(value);
}

hal::View ProgramBuilder::read(ValueId value) {
  return once(homes_, value, [&] {
    const Shape& dims = graph_.shape(value);
    const std::vector<float>& numbers = *graph_.values[value].constant;
    if (dims.size() != 4 || dims[0] != 1 || dims[2] != 1 || dims[1] == 1 || dims[3] == 1)
      return new_constant(dims, numbers);
    // Tokens, such as an encoding of their places, lie as those that they are added to.
    const hal::View rows =
        new_constant({1, 1, dims[3], dims[1]}, *channels_last(numbers.data(), 1, dims[1], dims[3]));
    return views::transpose(rows, {0, 3, 1, 2}).value();
  });
}

bool ProgramBuilder::is_input(ValueId value) const {
  return std::find(graph_.inputs.begin(), graph_.inputs.end(), value) != graph_.inputs.end();
}

hal::View ProgramBuilder::read_image(ValueId value) {
  hal::View view = read(value);
  if (!graph_.values[value].constant && (is_input(value) || view.dims[0] != 1 || hal::is_fast_image(view)))
    return view;
  return once(images_, value, [&] { return copy(view, new_image(storage_.encoding(value))); });
}

hal::View ProgramBuilder::read_float_image(ValueId value) {
  const hal::View view = read(value);
  if (view.type != hal::Type::i8 || storage_.float_type(value) != hal::Type::f16) return read_image(value);
  const hal::View wide = views::dense(view.dims, hal::Type::f16);
  const bool narrow = is_input(value) && view.dims[1] <= kInputPixelStride;
  return once(widened_, value, [&] { return copy(view, narrow ? new_input_image(wide) : new_image(wide)); });
}

hal::View ProgramBuilder::read_flat(ValueId value) {
  return once(flats_, value, [&] {
    const hal::View view = read(value);
    const bool widen = views::has_channel_scales(view);
    return copy(view, new_dense(widen ? views::dense(view.dims, storage_.float_type(value)) : view));
  });
}

hal::View ProgramBuilder::read_broadcast(ValueId value, const Shape& dims) {
  const std::optional<hal::View> view = views::broadcast(read(value), dims);
  return view ? *view : views::broadcast(read_flat(value), dims).value();
}

hal::View ProgramBuilder::read_fp32(ValueId value) {
  hal::View view = read(value);
  if (view.type == hal::Type::f32 && !program_.buffers[view.buffer].constant) return view;
  return once(fp32s_, value, [&] { return copy(view, new_like(value, views::dense(view.dims))); });
}

}  // namespace saccade::plan
