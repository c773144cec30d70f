// A stand-in for a board: cuts a Hopper card into slices of 8 multiprocessors, and times a detector with its
// own weights in each, all at once. Each then has about an Orin NX's share of cache and bytes a clock. It
// cannot show a board's clock, memory latency or launch cost. It changes no setting of the card.
//
//   sliced_benchmark MODEL FRAMES SLICES BATCH AS_SM SCORE
//
// FRAMES holds 1080p NV12 frames, one after another. With 0 slices, one detector has the whole card. It
// prints the median milliseconds of a batch. It uses only the public library, so it can be built against any
// release.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <future>
#include <iostream>

#include "saccade/detector.h"

namespace {

using Clock = std::chrono::steady_clock;

constexpr int kWidth = 1920, kHeight = 1080, kSliceProcessors = 8;
constexpr std::size_t kLumaBytes = std::size_t{kWidth} * kHeight, kFrameBytes = kLumaBytes * 3 / 2;

thread_local CUcontext own_slice = nullptr;

void check(int status, const std::string& doing) {
  if (status != 0) throw saccade::Error("CUDA gave " + std::to_string(status) + " while " + doing);
}

/// A slice has no cudaStreamPerThread, so each thread makes a stream in its place.
cudaStream_t usable(cudaStream_t stream) {
  thread_local cudaStream_t own = nullptr;
  if (own_slice == nullptr || stream != cudaStreamPerThread) return stream;
  if (own == nullptr) check(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking), "making a stream");
  return own;
}

std::vector<saccade::Frame> upload(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<saccade::Frame> frames;
  for (std::vector<char> bytes(kFrameBytes); file.read(bytes.data(), kFrameBytes);) {
    char* pixels = nullptr;
    check(cudaMalloc(reinterpret_cast<void**>(&pixels), kFrameBytes), "allocating a frame");
    check(cudaMemcpy(pixels, bytes.data(), kFrameBytes, cudaMemcpyHostToDevice), "uploading a frame");
    saccade::Frame& frame = frames.emplace_back();
    frame.width = kWidth;
    frame.height = kHeight;
    frame.format = saccade::PixelFormat::nv12;
    frame.memory = saccade::Memory::device;
    frame.planes[0] = {pixels, kWidth};
    frame.planes[1] = {pixels + kLumaBytes, kWidth};
  }
  if (frames.empty()) throw saccade::InputError(path + ": it holds no whole frame");
  return frames;
}

std::vector<CUcontext> make_slices(unsigned count) {
  if (count == 0) return {nullptr};
  CUdevResource card{};
  std::vector<CUdevResource> parts(count);
  check(cuDeviceGetDevResource(0, &card, CU_DEV_RESOURCE_TYPE_SM), "asking for the multiprocessors");
  check(cuDevSmResourceSplitByCount(parts.data(), &count, &card, nullptr,
                                    CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, kSliceProcessors),
        "cutting the card");
  if (count < parts.size())
    throw saccade::InputError("this card has only " + std::to_string(count) + " slices");
  std::vector<CUcontext> slices;
  for (CUdevResource& part : parts) {
    CUdevResourceDesc description = nullptr;
    CUgreenCtx green = nullptr;
    check(cuDevResourceGenerateDesc(&description, &part, 1), "describing a slice");
    check(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM), "making a slice");
    check(cuCtxFromGreenCtx(&slices.emplace_back(), green), "making a slice's context");
  }
  return slices;
}

/// The batches' times, from when every slice is running. `starting` counts those that are not yet.
std::vector<double> time_slice(const saccade::ModelOptions& options,
                               const std::vector<saccade::Frame>& frames, std::size_t turn,
                               std::atomic<int>& starting) {
  constexpr std::chrono::milliseconds kSettling(100), kTiming(400);
  std::optional<saccade::Detector> detector;
  try {
    detector.emplace(options);
  } catch (...) {
    --starting;
    throw;
  }
  --starting;
  std::vector<double> times;
  for (Clock::time_point began = Clock::now(); Clock::now() - began < 2 * kSettling + kTiming;) {
    std::vector<saccade::Frame> batch;
    for (int slot = 0; slot < *options.batch; ++slot) batch.push_back(frames[turn++ % frames.size()]);
    const Clock::time_point start = Clock::now();
    detector->submit(batch);
    detector->collect();
    if (starting > 0) began = start;
    if (start - began > kSettling && start - began < kSettling + kTiming)
      times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  return times;
}

double median_ms(const saccade::ModelOptions& options, const std::string& frames_path, unsigned slice_count) {
  const std::vector<saccade::Frame> frames = upload(frames_path);
  const std::vector<CUcontext> slices = make_slices(slice_count);
  std::atomic<int> starting{static_cast<int>(slices.size())};
  std::vector<std::future<std::vector<double>>> jobs;
  for (std::size_t index = 0; index < slices.size(); ++index)
    jobs.push_back(std::async(std::launch::async, [&, index] {
      own_slice = slices[index];
      return time_slice(options, frames, index, starting);
    }));
  std::vector<double> times;
  for (auto& job : jobs)
    for (const double ms : job.get()) times.push_back(ms);
  std::sort(times.begin(), times.end());
  return times.at(times.size() / 2);
}

}  // namespace

// The linker sends the library's calls of these here, so that a thread takes its slice for the whole GPU.
extern "C" {

cudaError_t __real_cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                    std::size_t shared, cudaStream_t stream);
cudaError_t __real_cudaStreamSynchronize(cudaStream_t stream);
cudaError_t __real_cudaSetDevice(int device);
cudaError_t __real_cudaGetDeviceProperties(cudaDeviceProp* properties, int device);

cudaError_t __wrap_cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                    std::size_t shared, cudaStream_t stream) {
  return __real_cudaLaunchKernel(kernel, grid, block, arguments, shared, usable(stream));
}

cudaError_t __wrap_cudaStreamSynchronize(cudaStream_t stream) {
  return __real_cudaStreamSynchronize(usable(stream));
}

cudaError_t __wrap_cudaSetDevice(int device) {
  if (own_slice == nullptr) return __real_cudaSetDevice(device);
  return cuCtxSetCurrent(own_slice) == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t __wrap_cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  const cudaError_t status = __real_cudaGetDeviceProperties(properties, device);
  if (own_slice != nullptr) properties->multiProcessorCount = kSliceProcessors;
  return status;
}
}

int main(int count, char** words) try {
  if (count != 7) throw saccade::InputError("usage: sliced_benchmark MODEL FRAMES SLICES BATCH AS_SM SCORE");
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);
  saccade::ModelOptions options;
  options.model = words[1];
  options.batch = std::stoi(words[4]);
  options.as_sm = std::stoi(words[5]);
  options.score = std::stof(words[6]);
  std::cout << median_ms(options, words[2], std::stoi(words[3])) << " ms\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
