#include "runtime/formats/darknet/activations.h"

#include <map>

namespace saccade::darknet {
namespace {

using hal::Activation;
using Kind = hal::Unary::Kind;

/// gain * unary(x) + shift + slope * x
struct Function {
  op::Unary unary;
  float gain = 1, shift = 0, slope = 0;
};

op::Unary fused(Activation::Kind kind, float alpha = 0, float beta = 0) {
  return {Kind::activation, {kind, alpha, beta}};
}

const std::map<std::string, Function>& functions() {
  static const std::map<std::string, Function> kFunctions{
      {"linear", {fused(Activation::identity)}},
      {"relu", {fused(Activation::leaky)}},
      {"leaky", {fused(Activation::leaky, 0.1F)}},
      {"revleaky", {fused(Activation::leaky, 0.1F)}},
      {"relie", {fused(Activation::leaky, 0.01F)}},
      {"ramp", {fused(Activation::leaky, 0.1F / 1.1F), 1.1F}},
      {"relu6", {fused(Activation::clip, 0, 6)}},
      {"hardtan", {fused(Activation::clip, -1, 1)}},
      {"lhtan", {fused(Activation::clip, 0, 1), 0.999F, 0, 0.001F}},
      {"plse", {fused(Activation::clip, -4, 4), 0.115F, 0.5F, 0.01F}},
      {"logistic", {fused(Activation::logistic)}},
      {"loggy", {fused(Activation::logistic), 2, -1}},
      {"swish", {fused(Activation::silu)}},
      {"mish", {fused(Activation::mish)}},
      {"hard_mish", {{Kind::hard_mish}}},
      {"tanh", {{Kind::tanh}}},
      {"gelu", {{Kind::gelu_tanh}}},
      {"elu", {{Kind::elu, {}, 1, 1}}},
      {"selu", {{Kind::elu, {}, 1.6732F, 1.0507F}}},
  };
  return kFunctions;
}

}  // namespace

bool is_activation(const std::string& function) { return functions().count(function) != 0; }

ValueId activate(GraphBuilder& builder, const std::string& layer, const std::string& function, ValueId x) {
  if (function == "linear") return x;
  const Function& f = functions().at(function);
  const std::string name = layer + "/" + function;
  ValueId y = builder.add(name, f.unary, {x});
  if (f.gain != 1 || f.shift != 0) y = builder.unary(name + "/gain", Kind::affine, y, f.gain, f.shift);
  if (f.slope == 0) return y;
  const ValueId line = builder.unary(name + "/slope", Kind::affine, x, f.slope);
  return builder.binary(name + "/sum", hal::Binary::Kind::add, y, line);
}

}  // namespace saccade::darknet
