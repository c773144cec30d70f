#include "lbfgs.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <vector>

namespace {

using Vector = std::vector<float>;

constexpr std::size_t kHistory = 6;
constexpr double kEnoughDecrease = 1e-4;  // Of what the slope promises.
constexpr int kMostHalvings = 20;

/// In many sums at once, which the compiler turns into vectors. On a fast GPU this would be the slow part.
double dot(const Vector& a, const Vector& b) {
  constexpr std::size_t kLanes = 32;
  float sums[kLanes] = {};
  std::size_t i = 0;
  for (; i + kLanes <= a.size(); i += kLanes)
    for (std::size_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  for (; i < a.size(); ++i) sums[0] += a[i] * b[i];
  return std::accumulate(std::begin(sums), std::end(sums), 0.0);
}

void add_scaled(Vector& sum, double factor, const Vector& term) {
  const auto scale = static_cast<float>(factor);
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += scale * term[i];
}

/// A past step, and what it did to the gradient.
struct Pair {
  Vector step, change;
  double curvature;  ///< Their dot product.
};

/// The gradient times the inverse Hessian that `history` suggests: the step to take, backwards.
Vector uphill(Vector direction, const std::deque<Pair>& history, const Preconditioner& precondition) {
  std::vector<double> shares(history.size());
  for (std::size_t i = history.size(); i-- > 0;) {
    shares[i] = dot(history[i].step, direction) / history[i].curvature;
    add_scaled(direction, -shares[i], history[i].change);
  }
  precondition(direction);
  double scale = 0;
  if (history.empty()) {  // The first step moves the values by about 1.
    scale = std::sqrt(static_cast<double>(direction.size()) / dot(direction, direction));
  } else {
    Vector guessed_step = history.back().change;
    precondition(guessed_step);
    scale = history.back().curvature / dot(history.back().change, guessed_step);
  }
  for (float& value : direction) value *= static_cast<float>(scale);
  for (std::size_t i = 0; i < history.size(); ++i)
    add_scaled(direction, shares[i] - dot(history[i].change, direction) / history[i].curvature,
               history[i].step);
  return direction;
}

}  // namespace

float minimise(const Function& function, const Preconditioner& precondition, saccade::FloatTensor& x,
               int evaluations) {
  saccade::LossAndGradient here = function(x);
  std::deque<Pair> history;
  saccade::FloatTensor trial = x;
  for (int used = 1; used < evaluations;) {
    Vector step = uphill(here.gradient.values, history, precondition);
    const double slope = dot(step, here.gradient.values);
    saccade::LossAndGradient there;
    double length = 2;
    bool found = false;
    for (int halvings = 0; slope > 0 && !found && halvings < kMostHalvings && used < evaluations;
         ++halvings, ++used) {
      length /= 2;
      trial.values = x.values;
      add_scaled(trial.values, -length, step);
      there = function(trial);
      found = there.loss <= here.loss - kEnoughDecrease * length * slope;
    }
    if (!found) {
      if (history.empty()) break;
      history.clear();
      continue;
    }

    Vector change = std::move(here.gradient.values);
    for (std::size_t i = 0; i < step.size(); ++i) {
      step[i] *= static_cast<float>(-length);
      change[i] = there.gradient.values[i] - change[i];
    }
    if (const double curvature = dot(step, change); curvature > 0)
      history.push_back({std::move(step), std::move(change), curvature});
    if (history.size() > kHistory) history.pop_front();
    std::swap(x.values, trial.values);
    here = std::move(there);
  }
  return here.loss;
}
