// The board, its faults, and the ledger of what has been taken and given back.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>

#include "tests/jetson/libraries/stand_ins.h"

namespace stand_in {
namespace {

/// Three copies of nvbuf_utils.h from L4T 32 number their colour formats in three ways.
constexpr Board kBoards[] = {{"4-early", 4, 53, 4, 25},
                             {"4.4", 4, 62, 4, 29},
                             {"4", 4, 53, 5, 30},
                             {"5", 5, 72},
                             {"6", 6, 87},
                             {"7", 7, 110}};

const Board& board_named(const std::string& name) {
  for (const Board& known : kBoards)
    if (name == known.name) return known;
  std::abort();
}

std::string variable(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

struct Ledger {
  const std::string folder = variable("STAND_IN_FOLDER", "");
  std::atomic<const Board*> board{&board_named(variable("STAND_IN_JETPACK", "5"))};
  std::recursive_mutex mutex;
  std::set<std::string> faults;
  std::map<std::pair<std::string, const void*>, std::string> held;  ///< With the kind of its parent.
  std::vector<std::string> mistakes;
};

Ledger& ledger() {
  static auto& only = *new Ledger;  // A stuck thread may outlive `main`.
  return only;
}

using Lock = std::lock_guard<std::recursive_mutex>;

}  // namespace

const Board& board() { return *ledger().board; }

void reset(const std::string& board_name, std::set<std::string> faults) {
  const Lock lock(ledger().mutex);
  ledger().board = &board_named(board_name);
  ledger().faults = std::move(faults);
  ledger().held.clear();
  ledger().mistakes.clear();
}

bool has_fault(const std::string& name) {
  if (!ledger().folder.empty()) return access((ledger().folder + "/" + name).c_str(), F_OK) == 0;
  const Lock lock(ledger().mutex);
  return ledger().faults.count(name) != 0;
}

std::vector<std::string> complaints() {
  const Lock lock(ledger().mutex);
  std::vector<std::string> all = ledger().mistakes;
  for (const auto& entry : ledger().held) all.push_back(entry.first.first + " is still held");
  return all;
}

void note(const std::string& line) {
  if (!ledger().folder.empty()) std::ofstream(ledger().folder + "/journal", std::ios::app) << line + "\n";
}

void complain(const std::string& complaint) {
  const Lock lock(ledger().mutex);
  ledger().mistakes.push_back(complaint);
  note("complaint " + complaint);
}

bool is_held(const std::string& kind, const void* object) {
  const Lock lock(ledger().mutex);
  return ledger().held.count({kind, object}) != 0;
}

void acquire(const std::string& kind, const void* object, const char* parent) {
  const Lock lock(ledger().mutex);
  if (*parent != '\0' && !is_held(parent, object)) complain(kind + " taken without " + parent);
  if (!ledger().held.emplace(std::pair(kind, object), parent).second) complain(kind + " taken twice");
  note("take " + kind);
}

void release(const std::string& kind, const void* object) {
  const Lock lock(ledger().mutex);
  if (ledger().held.erase({kind, object}) == 0) complain(kind + " released, but not held");
  for (const auto& entry : ledger().held)
    if (entry.first.second == object && entry.second == kind)
      complain(kind + " released before " + entry.first.first);
  note("release " + kind);
}

bool egl_works() { return variable("DISPLAY", "").rfind("localhost:", 0) != 0; }

void use_up_static_tls() {
  if (dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD) == nullptr) note("libgomp is too late");
}

}  // namespace stand_in
