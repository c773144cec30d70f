#include "runtime/gradient/slopes.h"

#include <limits>

namespace saccade::gradient {
namespace {

using hal::Activation;
using hal::UnaryKind;

Expression one_minus(const Expression& x) { return x.affine(-1, 1); }
Expression logistic(const Expression& x) {
  return x.apply(op::Unary{UnaryKind::activation, {Activation::logistic}});
}
Expression between(const Expression& x, float low, float high) { return x.above(low) * x.below(high); }

Expression leaky_slope(float alpha, const Expression& x, const Expression& y) {
  const Shape shape = y.shape();
  if (alpha < 0 || alpha >= 1 || shape.size() != 4) return x.above(0).affine(1 - alpha, alpha);
  // This gain takes every positive normal number to 1 or more. Unlike a comparison, a clipped product by a
  // number for each channel has a vector kernel on every backend.
  constexpr float kGain = 1 / std::numeric_limits<float>::min();
  const Expression gains = y.constant({1, shape[1], 1, 1}, std::vector<float>(shape[1], kGain));
  return y.apply(op::Binary{hal::BinaryKind::multiply, {Activation::clip, alpha, 1}}, gains);
}

/// Of x * clamp(alpha * x + beta, 0, 1).
Expression hard_gate_slope(const Expression& x, float alpha, float beta) {
  const Expression gate = x.unary(UnaryKind::hard_sigmoid, alpha, beta);
  return gate + x.affine(alpha) * between(gate, 0, 1);
}

Expression activation_slope(const Activation& activation, const Expression& x, const Expression& y) {
  switch (activation.kind) {
    case Activation::identity: break;
    case Activation::leaky: return leaky_slope(activation.alpha, x, y);
    case Activation::clip: return between(y, activation.alpha, activation.beta);
    case Activation::hard_swish: return hard_gate_slope(x, 1.F / 6, 0.5F);
    case Activation::logistic: return y * one_minus(y);
    case Activation::silu: {
      const Expression gate = logistic(x);
      return gate + y * one_minus(gate);
    }
    case Activation::mish: {
      const Expression gate = x.unary(UnaryKind::softplus).unary(UnaryKind::tanh);
      return gate + x * one_minus(gate * gate) * logistic(x);
    }
  }
  return x.constant({}, {1});
}

Expression gelu_slope(const Expression& x) {
  constexpr float kRootHalf = 0.707106781F, kNormalPeak = 0.398942280F;
  return x.affine(kRootHalf).unary(UnaryKind::erf).affine(0.5F, 0.5F) +
         x.affine(kNormalPeak) * (x * x).affine(-0.5F).unary(UnaryKind::exp);
}

Expression gelu_tanh_slope(const Expression& x) {
  constexpr float kLinear = 0.797884561F, kCubic = kLinear * 0.044715F;
  const Expression square = x * x, gate = (x * square.affine(kCubic, kLinear)).unary(UnaryKind::tanh);
  return gate.affine(0.5F, 0.5F) +
         x.affine(0.5F) * one_minus(gate * gate) * square.affine(3 * kCubic, kLinear);
}

}  // namespace

std::optional<Expression> slope_of(const op::Unary& function, const Expression& x, const Expression& y) {
  const float alpha = function.alpha, beta = function.beta;
  switch (function.kind) {
    case UnaryKind::activation: return activation_slope(function.activation, x, y);
    case UnaryKind::negate: return x.constant({}, {-1});
    case UnaryKind::affine: return x.constant({}, {alpha});
    case UnaryKind::tanh: return one_minus(y * y);
    case UnaryKind::softplus: return logistic(x);
    case UnaryKind::gelu: return gelu_slope(x);
    case UnaryKind::gelu_tanh: return gelu_tanh_slope(x);
    case UnaryKind::hard_mish: return hard_gate_slope(x, 0.5F, 1);
    case UnaryKind::hard_sigmoid: return between(y, 0, 1).affine(alpha);
    case UnaryKind::elu: {
      const Expression positive = x.above(0);
      return positive.affine(beta) + one_minus(positive) * y.affine(1, alpha * beta);
    }
    default: return std::nullopt;
  }
}

}  // namespace saccade::gradient
