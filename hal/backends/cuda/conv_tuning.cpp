#include "hal/backends/cuda/conv_tuning.h"

#include <algorithm>
#include <random>

#include "hal/backends/cuda/epilogue.h"
#include "hal/backends/cuda/timing.h"
#include "hal/backends/cuda/tuning.h"

namespace saccade::hal::cuda {
namespace {

/// Memory of a layer's sizes. It holds noise, since zeros draw less power and so run faster.
class Rehearsal {
 public:
  explicit Rehearsal(const ConvShape& shape) : shape_(shape) {
    input_stride_ = shape.narrow ? 4 * instruction_of(shape.multiply).element_bytes
                                 : ceil_div(shape.channel_bytes, kUnit) * kUnit;
    output_stride_ = ceil_div(shape.channels * size_of(shape.type), kUnit) * kUnit;
    const std::int64_t channels = shape.channels + 128;
    const std::int64_t output =
        std::int64_t{shape.samples} * shape.output_height * shape.output_width * output_stride_;
    input_ = noise(std::int64_t{shape.samples} * shape.height * shape.width * input_stride_);
    weights_ = noise(channels * std::max(shape.sum_units() * kUnit, Epilogue::kRows * 4) +
                     kPaddingCopies * padding_pitch(shape.channel_bytes));
    output_ = allocate_device(shape.keeps_unpooled ? 4 * output : output);
    if (shape.keeps_unpooled) pooled_ = allocate_device(output);
    if (shape.tail_channels > 0) tail_ = allocate_device(output / output_stride_ * shape.tail_channels);
    if (shape.residual) residual_ = noise(output);
  }

  double time(Tiling tiling, const Gpu& gpu) {
    ConvParams& p = tiling.params;
    p.input = input_.get(), p.input_units = ceil_div(input_stride_, kUnit);
    p.weights = p.padding = weights_.get();
    FusedConv like;
    like.conv.output.type = shape_.type, like.conv.output.dims = {1, shape_.channels};
    like.conv.activation = {shape_.activation, 0.1F, 6};
    p.epilogue = describe_epilogue(like, gpu);
    p.epilogue.output = {output_.get(), output_stride_};
    p.epilogue.residual = {residual_.get(), output_stride_};
    p.pooled = {pooled_.get(), output_stride_};
    p.doubled = {input_.get(), input_stride_};
    p.epilogue.numbers = reinterpret_cast<const float*>(weights_.get());
    p.tail = p.epilogue, p.tail.output = {tail_.get(), shape_.tail_channels};
    if (shape_.only_tail_stored) p.epilogue.output = {};
    return time_repeated(tiling.launch(), gpu, stream_.get());
  }

 private:
  DeviceBytes noise(std::int64_t bytes) {
    static const std::vector<std::uint32_t> seed = [] {
      std::vector<std::uint32_t> words(1 << 14);
      std::generate(words.begin(), words.end(), std::mt19937(1));
      for (std::uint32_t& word : words) word &= 0xBFFFBFFFU;  // finite as FP16 and as FP32
      return words;
    }();
    DeviceBytes memory = allocate_device(bytes);
    std::int64_t filled = std::min<std::int64_t>(bytes, 4 * static_cast<std::int64_t>(seed.size()));
    copy_now(memory.get(), seed.data(), filled, stream_.get());
    for (; filled < bytes; filled *= 2)
      copy_now(memory.get() + filled, memory.get(), std::min(filled, bytes - filled), stream_.get());
    return memory;
  }

  ConvShape shape_;
  Stream stream_ = make_stream();
  int input_stride_, output_stride_;
  DeviceBytes input_, weights_, output_, pooled_, tail_, residual_;
};

}  // namespace

std::optional<Tiling> choose_tiling(const ConvShape& shape, const Gpu& gpu, const CompileOptions& options,
                                    int n_tiles) {
  std::vector<Tiling> all = tilings(shape, gpu, n_tiles);
  // The harness's random choices favour the lean kernels, which few of its layers can take.
  const auto is_general = [](const Tiling& tiling) { return tiling.variant->lean == LeanSum::none; };
  if (options.shuffle % 5 != 0 && !std::all_of(all.begin(), all.end(), is_general))
    all.erase(std::remove_if(all.begin(), all.end(), is_general), all.end());
  if (all.empty()) return std::nullopt;
  Choices choices{shape.key(), all.size(), [&](std::size_t i) { return all[i].name(); },
                  [&](std::size_t i, std::string* terms) { return conv_cost(shape, all[i], gpu, terms); }};
  std::optional<Rehearsal> rehearsal;
  if (n_tiles == 0)
    choices.time = [&](std::size_t i) {
      if (!rehearsal) rehearsal.emplace(shape);
      return rehearsal->time(all[i], gpu);
    };
  return all[choose(choices, gpu, options)];
}

}  // namespace saccade::hal::cuda
