#include "base/shared_library.h"

#include <dlfcn.h>

#include "saccade/error.h"

namespace saccade::hal {

Library::Library(const std::string& name) : name_(name), handle_(dlopen(name.c_str(), RTLD_NOW)) {
  if (handle_ == nullptr) throw Error(dlerror());
}

void* Library::address(const char* symbol, bool required) const {
  void* found = dlsym(handle_, symbol);
  if (found == nullptr && required) throw Error(name_ + " has no " + symbol);
  return found;
}

}  // namespace saccade::hal
