// Kernel launches as values, so that the same one can go into a graph or onto a stream.
#pragma once

#include <cstring>
#include <functional>
#include <vector>

#include "hal/backends/cuda/handles.h"
#include "hal/backends/cuda/kernels/common.h"
#include "hal/device/device.h"

namespace saccade::hal::cuda {

struct Launch {
  Kernel kernel = nullptr;
  dim3 grid;
  int threads = 0;
  int shared = 0;
  std::vector<char> params;
  /// In place of all that: a library call that puts its own kernels on a stream.
  std::function<void(cudaStream_t)> call;
};

template <class Params>
Launch make_launch(Kernel kernel, dim3 grid, int threads, const Params& params, int shared = 0) {
  Launch launch{kernel, grid, threads, shared, std::vector<char>(sizeof params), {}};
  std::memcpy(launch.params.data(), &params, sizeof params);
  return launch;
}

constexpr std::int64_t ceil_div(std::int64_t n, std::int64_t d) { return (n + d - 1) / d; }
constexpr int ceil_div(int n, int d) { return static_cast<int>(ceil_div(std::int64_t{n}, std::int64_t{d})); }

void enqueue(const Launch& launch, cudaStream_t stream);

/// A CUDA graph: add launches, `finish` it, then `start` it any number of times.
///
/// Where the GPU allows it, a kernel starts while those before it still run, and waits for them in
/// `await_inputs`.
class Graph {
 public:
  using Node = cudaGraphNode_t;

  static bool has_priorities(const Gpu& gpu);

  explicit Graph(const Gpu& gpu);
  /// With priorities, an `urgent` kernel's blocks start before those of any other that is ready.
  Node add(const Launch& launch, const std::vector<Node>& after, bool urgent = false);
  void finish();
  /// Gives a node other parameters for the same kernel, from the next start on.
  void update(Node node, const Launch& launch);
  void start(cudaStream_t stream);

 private:
  using Nodes = Owned<cudaGraph_t, cudaGraphDestroy>;
  void connect(Node from, Node to);

  bool overlap_, priorities_;
  Nodes nodes_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

}  // namespace saccade::hal::cuda
