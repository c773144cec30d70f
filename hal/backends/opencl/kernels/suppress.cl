// From a sample's candidates to its boxes, by one work-group: it sorts the keys, and then does greedy NMS on
// GROUP_SIZE of them at a time, one for each work-item.

/// hal::Box.
typedef struct {
  float x1, y1, x2, y2, score;
  int class_id, anchor;
} Box;

INLINE bool overlaps(float4 a, float4 b, float limit) {
  const float2 common = fmin(a.zw, b.zw) - fmax(a.xy, b.xy);
  if (!(common.x > 0.f && common.y > 0.f)) return false;
  const float both = common.x * common.y;
  const float either = (a.z - a.x) * (a.w - a.y) + (b.z - b.x) * (b.w - b.y) - both;
  if (!(both > limit * either)) return false;
  if (DISTANCE_POWER == 0.f) return true;
  const float2 hull = fmax(a.zw, b.zw) - fmin(a.xy, b.xy), apart = (a.xy + a.zw - b.xy - b.zw) * 0.5f;
  const float spread = quotient(apart.x * apart.x + apart.y * apart.y, hull.x * hull.x + hull.y * hull.y);
  return quotient(both, either) - pow(spread, DISTANCE_POWER) > limit;
}

/// A candidate, and how it has fared against the first `met` of the kept boxes.
typedef struct {
  float4 box;
  int class_id;
  float limit;
  int met;
  bool alive;
} Candidate;

INLINE Candidate meet(Candidate own, global const Box* kept, int count) {
  // A kept box can lower its class's limit, and then those before it must be tried again.
  const float limit = own.limit;
  for (int i = own.met; ETA != 1.f && i < count; ++i)
    if (kept[i].class_id == own.class_id && own.limit > 0.5f) own.limit *= ETA;
  for (int i = own.limit == limit ? own.met : 0; SUPPRESSES && own.alive && i < count; ++i) {
    if (!ACROSS_CLASSES && kept[i].class_id != own.class_id) continue;
    own.alive = !overlaps((float4)(kept[i].x1, kept[i].y1, kept[i].x2, kept[i].y2), own.box, own.limit);
  }
  own.met = count;
  return own;
}

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void KERNEL(PARAMETERS) {
  local int classes[GROUP_SIZE];
  local int first_alive[2];
  const int item = get_local_id(0), sample = get_group_id(0);
  TENSORS
  global int* tally = tallies + sample * TALLIES_EACH;
  global int* seen = tally + TALLY_CLASSES;
  global ulong* sorted = keys + sample * KEYS_EACH;
  global int* result = results + sample * RESULTS_EACH;
  global Box* kept = (global Box*)(result + RESULT_BOXES);
  const int count = tally[TALLY_CANDIDATES];

  // The bitonic network in which every exchange puts the larger key first, so that the count may be any.
  for (int run = 1; run < count; run *= 2) {
    for (int gap = run; gap > 0; gap /= 2) {
      for (int pair = item; pair < count; pair += GROUP_SIZE) {
        const int low = 2 * pair - (pair & (gap - 1)), high = gap == run ? low ^ (2 * run - 1) : low + gap;
        if (low >= count) break;
        if (high >= count) continue;
        const ulong a = sorted[low], b = sorted[high];
        sorted[low] = max(a, b);
        sorted[high] = min(a, b);
      }
      barrier(CLK_GLOBAL_MEM_FENCE);
    }
  }

  const int taking_part = min(count, MAX_CANDIDATES);
  int kept_count = 0;
  for (int first = 0; first < taking_part && kept_count < MAX_DETECTIONS; first += GROUP_SIZE) {
    const ulong key = sorted[min(first + item, taking_part - 1)];
    const uint place = ~(uint)key;
    const int anchor = place / CLASSES;
    Candidate own = {corners[sample * CORNERS_EACH + anchor], place % CLASSES, IOU, 0,
                     first + item < taking_part};
#if CLASS_TOP_K > 0
    classes[item] = own.class_id;
    barrier(CLK_LOCAL_MEM_FENCE);
    int rank = seen[own.class_id];
    for (int i = 0; i < item; ++i) rank += classes[i] == own.class_id;
    barrier(CLK_GLOBAL_MEM_FENCE);
    atomic_inc(seen + own.class_id);
    own.alive &= rank < CLASS_TOP_K;
#endif

    // Each turn keeps the best candidate that is still alive.
    int winner = 0;
    for (int turn = 0; winner < GROUP_SIZE && kept_count < MAX_DETECTIONS; turn = 1 - turn) {
      if (item == 0) first_alive[turn] = GROUP_SIZE;
      barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
      own = meet(own, kept, kept_count);
      if (own.alive) atomic_min(first_alive + turn, item);
      barrier(CLK_LOCAL_MEM_FENCE);
      winner = first_alive[turn];
      if (item == winner) {
        const Box box = {own.box.x,    own.box.y, own.box.z, own.box.w, as_float((uint)(key >> 32)),
                         own.class_id, anchor};
        kept[kept_count] = box;
        own.alive = false;
      }
      kept_count += winner < GROUP_SIZE;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  }

  if (item == 0) vstore4((int4)(1, kept_count, count, tally[TALLY_OVERFLOWED]), 0, result);  // hal::ResultHeader
}
