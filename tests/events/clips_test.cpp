#include <unistd.h>

#include "pipelines/stages/clips/pre_roll.h"
#include "pipelines/stages/clips/store.h"
#include "tests/support/support.h"

namespace saccade {
namespace {

Packet packet(int number, std::size_t size, int group) {
  return {nullptr, size, nullptr, nullptr, 100.0 * number, 100.0 * number, number % group == 0};
}

TEST_CASE("the pre-roll begins at the keyframe that its first picture needs") {
  clips::PreRoll pre_roll;
  for (int number = 7; number < 50; ++number) pre_roll.push(packet(number, 10, 10));
  CHECK(pre_roll[pre_roll.begin()].pts_ms == 1000);
  pre_roll.forget_before(3900);
  CHECK(pre_roll[pre_roll.begin()].pts_ms == 3000);
  CHECK(pre_roll.bytes() == 200);
}

TEST_CASE("the pre-roll is bounded in bytes and in packets, even with one keyframe ever") {
  for (const int group : {30, 1 << 30}) {
    for (const std::size_t size : {std::size_t{1}, std::size_t{1} << 20}) {
      clips::PreRoll pre_roll;
      bool bounded = true;
      for (int number = 0; number < 40000; ++number) {
        pre_roll.push(packet(number, size, group));
        const std::size_t held = pre_roll.end() - pre_roll.begin();
        bounded = bounded && held * size <= clips::PreRoll::kMaxBytes &&
                  held <= clips::PreRoll::kMaxPackets && (held == 0 || pre_roll[pre_roll.begin()].keyframe);
      }
      CHECK(bounded);
      CHECK((pre_roll.bytes() > 0) == (group == 30));
    }
  }
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

/// Returns the name of a new clip of 100 bytes.
std::string record(clips::ClipStore& store, const test::Scratch& folder, const std::string& camera = "gate") {
  const std::string stem = store.begin(camera, {});
  folder.write(stem + ".mp4", std::string(100, 'x'));
  store.end(stem);
  return stem + ".mp4";
}

TEST_CASE("the quota deletes our oldest, across a restart, and nobody else's") {
  const test::Scratch folder;
  clips::ClipStore neighbour(folder.path(), "pole8", 1000), store(folder.path(), "pole7", 250);
  const std::string theirs = record(neighbour, folder);
  const std::string lookalike = folder.write("gate-19700101T000000000Z-0123abcd.mp4", std::string(1000, 'x'));
  const std::string first = record(store, folder), second = record(store, folder);
  const std::string copy = folder.write("keep-" + first, "x");
  const std::string third = record(store, folder);
  CHECK_FALSE(exists(folder.path(first)));
  CHECK(exists(folder.path(second)));

  const clips::ClipStore restarted(folder.path(), "pole7", 150);
  CHECK_FALSE(exists(folder.path(second)));
  for (const std::string& kept : {folder.path(third), folder.path(theirs), lookalike, copy})
    CHECK(exists(kept));
}

TEST_CASE("any camera's name makes a plain file name") {
  const test::Scratch folder;
  clips::ClipStore store(folder.path(), "pole7", 10000);
  for (const std::string& camera : {std::string("../up"), std::string("a\"b\n#+ c"), std::string(300, 'n')}) {
    const std::string name = record(store, folder, camera);
    CHECK(name.find_first_of("/\"\n#+ ") == std::string::npos);
    CHECK(store.find(name) == folder.path(name));
  }
}

TEST_CASE("only our own regular files are found") {
  const test::Scratch folder;
  clips::ClipStore store(folder.path(), "pole7", 10000);
  const std::string notes = folder.write("notes-on-the-gate.mp4", "x");
  const std::string link = store.begin("gate", {}) + ".mp4";
  REQUIRE(symlink(notes.c_str(), folder.path(link).c_str()) == 0);
  for (const std::string& name :
       {link, notes, "./" + record(store, folder), std::string("notes-on-the-gate.mp4")})
    CHECK(store.find(name).empty());
}

}  // namespace
}  // namespace saccade
