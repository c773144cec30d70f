#include "hal/backends/cuda/launch.h"

namespace saccade::hal::cuda {
namespace {

/// More than 48 KB of shared memory must be asked for. Asking for the most lets launches of any size coexist.
void allow_shared(const Launch& launch) {
  if (launch.shared <= 48 * 1024) return;
  int device = 0, most = 0;
  check(cudaGetDevice(&device), "asking for the current GPU");
  check(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
        "reading the GPU's limits");
  check(cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
        "reserving shared memory");
}

/// The result points at `argument`.
cudaKernelNodeParams node_params(const Launch& launch, void*& argument) {
  argument = const_cast<char*>(launch.params.data());
  cudaKernelNodeParams params{};
  params.func = const_cast<void*>(launch.kernel);
  params.gridDim = launch.grid;
  params.blockDim = dim3(launch.threads);
  params.sharedMemBytes = launch.shared;
  params.kernelParams = &argument;
  return params;
}

}  // namespace

void enqueue(const Launch& launch, cudaStream_t stream) {
  if (launch.call) return launch.call(stream);
  allow_shared(launch);
  void* argument = const_cast<char*>(launch.params.data());
  check(cudaLaunchKernel(launch.kernel, launch.grid, dim3(launch.threads), &argument, launch.shared, stream),
        "launching a kernel");
}

// They came with CUDA 11.7, which no JetPack for a board before Orin has.
bool Graph::has_priorities(const Gpu& gpu) { return CUDART_VERSION >= 11070 && gpu.sm >= 80; }

Graph::Graph(const Gpu& gpu) : overlap_(gpu.sm >= 90), priorities_(has_priorities(gpu)) {
  cudaGraph_t graph = nullptr;
  check(cudaGraphCreate(&graph, 0), "creating a graph");
  nodes_.reset(graph);
}

Graph::Node Graph::add(const Launch& launch, const std::vector<Node>& after, [[maybe_unused]] bool urgent) {
  Node node = nullptr;
  if (launch.call) {
    const Stream stream = make_stream();
    launch.call(stream.get());  // a library sets itself up in its first call, which a capture would forbid
    check(cudaStreamSynchronize(stream.get()), "trying a library call");
    // Relaxed, so that decoders on other threads can go on using the context.
    check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeRelaxed), "capturing a library call");
    cudaGraph_t captured = nullptr;
    try {
      launch.call(stream.get());
    } catch (...) {
      if (cudaStreamEndCapture(stream.get(), &captured) == cudaSuccess) cudaGraphDestroy(captured);
      throw;
    }
    check(cudaStreamEndCapture(stream.get(), &captured), "capturing a library call");
    const Nodes child(captured);
    check(cudaGraphAddChildGraphNode(&node, nodes_.get(), after.data(), after.size(), captured),
          "building a graph");
    return node;
  }
  allow_shared(launch);
  void* argument = nullptr;
  const cudaKernelNodeParams params = node_params(launch, argument);
  check(cudaGraphAddKernelNode(&node, nodes_.get(), nullptr, 0, &params), "building a graph");
#if CUDART_VERSION >= 11070
  if (urgent && priorities_) {
    cudaKernelNodeAttrValue value{};
    value.priority = -1;
    check(cudaGraphKernelNodeSetAttribute(node, cudaKernelNodeAttributePriority, &value), "building a graph");
  }
#endif
  for (const Node earlier : after) connect(earlier, node);
  return node;
}

void Graph::connect(Node from, Node to) {
#if CUDART_VERSION >= 13000
  cudaGraphNodeType type{};
  check(cudaGraphNodeGetType(from, &type), "building a graph");
  cudaGraphEdgeData edge{};
  if (overlap_ && type == cudaGraphNodeTypeKernel)
    edge.from_port = cudaGraphKernelNodePortProgrammatic, edge.type = cudaGraphDependencyTypeProgrammatic;
  check(cudaGraphAddDependencies(nodes_.get(), &from, &to, &edge, 1), "building a graph");
#else
  check(cudaGraphAddDependencies(nodes_.get(), &from, &to, 1), "building a graph");
#endif
}

void Graph::finish() {
  cudaGraphExec_t executable = nullptr;
#if CUDART_VERSION >= 11070
  check(cudaGraphInstantiateWithFlags(&executable, nodes_.get(),
                                      priorities_ ? cudaGraphInstantiateFlagUseNodePriority : 0),
        "instantiating a graph");
#elif CUDART_VERSION >= 11040
  check(cudaGraphInstantiateWithFlags(&executable, nodes_.get(), 0), "instantiating a graph");
#else
  check(cudaGraphInstantiate(&executable, nodes_.get(), nullptr, nullptr, 0), "instantiating a graph");
#endif
  executable_.reset(executable);
}

void Graph::update(Node node, const Launch& launch) {
  void* argument = nullptr;
  const cudaKernelNodeParams params = node_params(launch, argument);
  check(cudaGraphExecKernelNodeSetParams(executable_.get(), node, &params), "giving a graph its frames");
}

void Graph::start(cudaStream_t stream) {
  check(cudaGraphLaunch(executable_.get(), stream), "launching a graph");
}

}  // namespace saccade::hal::cuda
