#include "hal/device/registry.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "saccade/error.h"

namespace saccade::hal {
namespace {

constexpr int kMaxThreads = 1024;

}  // namespace

std::string to_string(Precision precision) {
  static const char* const names[] = {"fp32", "fp16", "int8"};
  return names[static_cast<int>(precision)];
}

std::vector<std::string> Registry::backend_names() const {
  std::vector<std::string> names;
  for (const Device* device : devices_)
    for (const std::string& name : device->backends()) names.push_back(name);
  return names;
}

std::vector<Alternative> Registry::alternatives() const {
  std::vector<Alternative> all;
  for (const Device* device : devices_)
    if (auto alternative = device->alternative()) all.push_back(std::move(*alternative));
  return all;
}

const Device& Registry::device_of(const std::string& backend) const {
  for (const Device* device : devices_)
    for (const std::string& name : device->backends())
      if (name == backend) return *device;
  throw InputError(fmt::format("backend is \"{}\", but must be one of auto, {}", backend,
                               fmt::join(backend_names(), ", ")));
}

const Device& Registry::reader_of(Memory memory) const {
  for (const Device* device : devices_)
    if (device->reads(memory)) return *device;
  throw InputError("a frame is in a kind of memory that no device reads");
}

BackendChoice Registry::choose(BackendRequest request, const Hardware& hardware) const {
  if (request.threads < 0 || request.threads > kMaxThreads)
    throw InputError(fmt::format("threads must be from 1 to {}, not {}", kMaxThreads, request.threads));
  if (request.gpu < 0) throw InputError(fmt::format("gpu must be 0 or more, not {}", request.gpu));
  if (request.threads == 0) request.threads = std::clamp(hardware.cores, 1, kMaxThreads);
  if (!request.kind) return first_offer(request, hardware);
  const Offer offer = device_of(*request.kind).offer(request, hardware);
  if (!offer.choice) throw Error(fmt::format("the {} backend cannot run: {}", *request.kind, offer.obstacle));
  return *offer.choice;
}

BackendChoice Registry::first_offer(const BackendRequest& request, const Hardware& hardware) const {
  std::string passed_over, warning;
  for (const Device* device : devices_) {
    Offer offer = device->offer(request, hardware);
    if (offer.choice) {
      offer.choice->reason.insert(0, passed_over);
      offer.choice->warning = warning;
      return *offer.choice;
    }
    passed_over += (offer.present ? "the GPU cannot be used" : offer.obstacle) + "; ";
    if (!offer.present) continue;
    if (request.require_gpu)
      throw Error(
          fmt::format("the GPU cannot be used: {}. To run without it, set `backend: cpu`", offer.obstacle));
    warning = "the GPU cannot be used, so the CPU will be: " + offer.obstacle;
  }
  throw Error(passed_over + "no other device is left");
}

}  // namespace saccade::hal
