#include "runtime/formats/sac/sac.h"

#include <zlib.h>

#include <cstring>
#include <set>

#include "base/files.h"
#include "runtime/load/load.h"
#include "runtime/plan/plan.h"
#include "tests/quant/networks.h"

namespace saccade::test {
namespace {

constexpr std::size_t kChecksumAt = 12, kHeaderBytes = 24;

std::uint32_t checksum_of(const std::string& bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()) + kHeaderBytes, bytes.size() - kHeaderBytes);
}

std::string with_right_checksum(std::string bytes) {
  const std::uint32_t sum = checksum_of(bytes);
  std::memcpy(&bytes[kChecksumAt], &sum, sizeof sum);
  return bytes;
}

/// One node of each kind, with attributes that differ from their defaults and from each other.
Model every_operation() {
  Model model;
  GraphBuilder builder(model.graph);
  ValueId x = builder.input("input", {1, 3, kSide, kSide});
  const auto then = [&](const Op& op, std::vector<ValueId> more = {}) {
    more.insert(more.begin(), x);
    x = builder.add(op_name(op), op, more);
  };
  const auto ramp = [](int count) {
    Numbers numbers(count);
    for (int i = 0; i < count; ++i) numbers[i] = static_cast<float>(i * 7 % 11 - 5) / 64;
    return numbers;
  };
  op::Conv conv{
      4, 1, {3, 2, 4, 5, 1, 0, 1, 2}, {2, 1}, share(ramp(72)), ramp(4), {hal::Activation::clip, -1, 2}};
  then(conv);
  conv = {3, 1, {}, {}, share(ramp(12)), ramp(3)};
  conv.binary = true;
  then(conv);
  then(op::Deconv{2, 1, {2, 2, 2, 1}, 1, 0, share(ramp(24)), ramp(2), {hal::Activation::mish}});
  then(op::Pool{hal::Pool::Kind::average_padded, {3, 2, 2, 1, 1, 0}, {1, 1, op::Border::Rule::ceil}});
  then(op::Resize{op::Resize::Sampling::linear, op::Resize::Coordinates::align_corners, 1, 1, 6, 5});
  then(op::Unary{hal::Unary::Kind::elu, {}, 0.5F, 2});
  then(op::Binary{hal::Binary::Kind::subtract, {hal::Activation::silu}},
       {builder.constant("c", {5}, ramp(5))});
  then(op::LocalResponseNorm{3, 0.5F, 0.25F, 2});
  then(op::Pad{{0, 1, 0, 2}, {0, 0, 1, 0}, 0.125F});
  then(op::Slice{{{2, 6, 0, -2}}});
  then(op::Concat{2}, {x});
  then(op::Transpose{{0, 2, 3, 1}});
  then(op::MatMul{}, {builder.constant("m", {3, 4}, ramp(12))});
  then(op::Softmax{2});
  then(op::Reduce{hal::Reduce::Kind::sum_of_squares, {1}});
  then(op::Reshape{{1, op::Reshape::kRest}});
  then(op::Expand{{2, 1}});
  const ValueId all = x;
  then(op::TopK{1, 5, false});
  model.graph.outputs = {builder.add("gather", op::Gather{1}, {all, x + 1})};
  return model;
}

Model transformer_operations() {
  Model model;
  GraphBuilder builder(model.graph);
  const ValueId picture = builder.input("in", {1, 3, 4, 8});
  const ValueId grid = builder.reshape("grid", picture, {1, 6, 8, 2});
  const ValueId sampled = builder.add("sampled", op::GridSample{true, true, true}, {picture, grid});
  const ValueId tokens = builder.reshape("tokens", sampled, {1, 12, 1, 12});
  const ValueId norm =
      builder.add("norm", op::LayerNorm{Numbers(12, 0.5F), Numbers(12, 0.25F), 0.125F, true}, {tokens});
  const ValueId mixed = builder.add("attention", op::Attention{3, 2, 0.75F}, {norm, tokens, norm});
  const auto channels = [&](int first, int end) { return builder.slice("part", mixed, 1, first, end); };
  model.graph.outputs = {builder.add("deformable", op::DeformableAttention{{{2, 4, 2}, {4, 1, 1}}, 2},
                                     {norm, mixed, channels(0, 6), channels(6, 8), channels(8, 10)})};
  return model;
}

Model gradient_operations() {
  Model model;
  GraphBuilder builder(model.graph);
  const ValueId picture = builder.input("in", {1, 3, 4, 8});
  const op::Pool pool{hal::PoolKind::average_padded, {2, 3, 2, 2}, {0, 1}};
  const ValueId pooled = builder.add("pool", pool, {picture});
  model.graph.outputs = {
      builder.add("back", op::PoolGradient{pool.kind, pool.window, pool.border}, {picture, pooled})};
  return model;
}

TEST_CASE("a .sac holds every kind of node") {
  std::set<std::size_t> kinds;
  for (const Model& model : {every_operation(), transformer_operations(), gradient_operations()}) {
    for (const Node& node : model.graph.nodes) kinds.insert(node.op.index());
    const std::string bytes = sac::encode_sac(model);
    CHECK(run_on_noise(sac::decode_sac(bytes, "a.sac")) == run_on_noise(model));
  }
  CHECK(kinds.size() == std::variant_size_v<Op>);
}

/// `every_operation()`, as release 0.1 wrote it.
std::string version_1_file() { return read_file("tests/quant/every-operation-version-1.sac"); }

TEST_CASE("a .sac of version 1 is read whole, and version 2 holds it in bytes that never change") {
  const std::string bytes = sac::encode_sac(sac::decode_sac(version_1_file(), "a.sac"));
  CHECK(bytes == sac::encode_sac(every_operation()));
  // A failure here means that a name or a zero has changed its meaning, and stored files would be misread.
  CHECK(checksum_of(bytes) == 3261012385U);
}

TEST_CASE("what a .sac holds and this saccade does not know is refused by name") {
  const auto refusal = [](const std::string& known, const std::string& unknown) {
    std::string bytes = sac::encode_sac(every_operation());
    bytes.replace(bytes.rfind(known), known.size(), unknown);
    return input_error([&] { sac::decode_sac(with_right_checksum(bytes), "a.sac"); });
  };
  CHECK(refusal("top_k", "top_p") ==
        "a.sac: model.graph.nodes[17].op has the operation 'top_p', which this saccade does not know: update "
        "saccade");
  CHECK(contains(refusal("dilation_x", "dilation_z"), "nodes[3].op.pool.window has the field 'dilation_z'"));
  CHECK(contains(refusal("silu", "selu"), "op.binary.activation.kind has the value 'selu'"));
}

TEST_CASE("random networks come back from a .sac unchanged") {
  for (unsigned seed = 100; seed < 120; ++seed) {
    CAPTURE(seed);
    const Model model = seed % 4 == 0 ? RandomNetwork(seed).build() : quantised(RandomNetwork(seed).build());
    const std::string bytes = sac::encode_sac(model);
    const Model read = sac::decode_sac(bytes, "a.sac");
    CHECK(sac::encode_sac(read) == bytes);
    for (const bool int8 : {true, false})
      CHECK(run_on_noise(read, "cpu", int8) == run_on_noise(model, "cpu", int8));
  }
}

TEST_CASE("a .sac that is cut short or has any byte changed is refused") {
  const std::string whole = sac::encode_sac(every_operation());
  const auto refusal = [](const std::string& bytes) {
    return input_error([&] { sac::decode_sac(bytes, "a.sac"); });
  };
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= static_cast<char>(1 << at % 8);
    REQUIRE(contains(refusal(changed), at < kHeaderBytes ? "a.sac: " : "checksum"));
    REQUIRE(contains(refusal(whole.substr(0, at)), "cut short"));
  }
  CHECK(contains(refusal(whole + "\n"), "too long"));
  CHECK(contains(refusal(std::string(whole).replace(8, 1, "\3")), "version 3"));
  CHECK(contains(refusal(std::string(whole).erase(4, 1)), "copied as text"));
}

TEST_CASE("nonsense under a right checksum is refused, or can be planned") {
  std::mt19937 random(1);
  Model sample = load("models/sample/sample.yaml", formats::LoadOptions::Weights::required);
  int refused = 0, planned = 0;
  for (const std::string& whole :
       {version_1_file(), sac::encode_sac(every_operation()),
        sac::encode_sac(quantised(RandomNetwork(3).build())), sac::encode_sac(sample)}) {
    const std::size_t span = std::min<std::size_t>(whole.size() - kHeaderBytes, 4000);
    for (int trial = 0; trial < 1000; ++trial) {
      std::string bytes = whole;
      bytes[kHeaderBytes + random() % span] = static_cast<char>(trial % 2 == 0 ? random() : random() % 4 - 1);
      bytes = with_right_checksum(bytes);
      const std::string error = input_error([&] {
        const Model read = sac::decode_sac(bytes, "a.sac");
        plan::plan_model(read, {true, false, true, read.head.has_value()});
      });
      ++(error.empty() ? planned : refused);
    }
  }
  CHECK(refused > 400);
  CHECK(planned > 400);
}

}  // namespace
}  // namespace saccade::test
