// Shared libraries that only some machines have, loaded at run time.
#pragma once

#include <string>

namespace saccade::hal {

/// It is never unloaded, since drivers leave threads and exit handlers behind.
class Library {
 public:
  /// Throws Error, with the loader's reason.
  explicit Library(const std::string& name);

  /// Null where the library lacks it.
  template <class Function>
  Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(address(symbol, false));
  }

  /// Throws Error where the library lacks it.
  template <class Function>
  Function* need(const char* symbol) const {
    return reinterpret_cast<Function*>(address(symbol, true));
  }

 private:
  void* address(const char* symbol, bool required) const;

  std::string name_;
  void* handle_;
};

}  // namespace saccade::hal
