// From one level of a head to candidates: hal/portable/decode.h. A work-item takes an anchor, at row s0,
// column s1 and slot s2. It appends a key for each class that passes, and decodes the box if any does.

enum { NONE, LOGISTIC, SOFTMAX };

INLINE float number_of(Tensor anchor, int index) { return stored(along(anchor, 3, index)); }

INLINE float box_number(Tensor box, int side) {
  if (BINS == 1) return number_of(box, side);
  float largest = number_of(box, side * BINS), total = 0.f, moment = 0.f;
  for (int i = 1; i < BINS; ++i) largest = fmax(largest, number_of(box, side * BINS + i));
  for (int i = 0; i < BINS; ++i) {
    const float weight = exact_exp(number_of(box, side * BINS + i) - largest);
    total += weight;
    moment = fma(weight, (float)i, moment);
  }
  return quotient(moment, total);
}

INLINE float4 four_numbers(Tensor anchor, int first) {
  return (float4)(number_of(anchor, first), number_of(anchor, first + 1), number_of(anchor, first + 2),
                  number_of(anchor, first + 3));
}

INLINE float4 centred(float2 centre, float2 size) {
  return (float4)(centre - size * 0.5f, centre + size * 0.5f);
}
INLINE float2 exact_exp2d(float2 x) { return (float2)(exact_exp(x.x), exact_exp(x.y)); }

/// In network pixels.
INLINE float4 decode(float4 t, float2 cell, global const float* anchor_size, Tensor prior) {
#if defined(GRID_EXP) || defined(GRID_SQUARE)
  const float4 f = BOX_LOGITS ? (float4)(sigmoid(t.x), sigmoid(t.y), sigmoid(t.z), sigmoid(t.w)) : t;
#ifdef GRID_SQUARE
  const float2 size = 4.f * f.zw * f.zw;
#else
  const float2 size = exact_exp2d(t.zw);
#endif
  return centred((cell + f.xy * XY_SCALE - (XY_SCALE - 1.f) * 0.5f) * STRIDES, size * vload2(0, anchor_size));
#else
#if defined(DISTANCES)
  const float4 box = (float4)(cell + CELL_CENTRE - t.xy, cell + CELL_CENTRE + t.zw);
#elif defined(CENTRE_SIZE)
  const float4 box = centred(t.xy, t.zw);
#elif defined(CORNERS_XY)
  const float4 box = t;
#elif defined(CORNERS_YX)
  const float4 box = t.yxwz;
#else
  const float4 p = four_numbers(prior, 0), d = four_numbers(prior, 4) * t;
  const float2 size = p.zw - p.xy;
#if defined(PRIOR_CENTRE_SIZE)
  const float4 box = centred((p.xy + p.zw) * 0.5f + d.xy * size, size * exact_exp2d(d.zw));
#elif defined(PRIOR_CORNER)
  const float4 box = p + d;
#elif defined(PRIOR_CORNER_SIZE)
  const float4 box = p + d * size.xyxy;
#endif
#endif
  return box * (float4)(STRIDES, STRIDES);
#endif
}

kernel void KERNEL(PARAMETERS) {
  BEGIN_ITEM
  global int* tally = tallies + at.s6 * TALLIES_EACH;
  float certainty = 1.f;
  if (HAS_OBJECTNESS) {
    const float number = stored(moved(objectness, at));
    if (!isfinite(number)) atomic_or(tally + TALLY_OVERFLOWED, 1);
    certainty = OBJECTNESS_FUNCTION == LOGISTIC ? sigmoid(number) : number;
    if (!(certainty > THRESHOLD)) return;
  }

  const Tensor numbers = moved(scores, at);
  float largest = stored(numbers), total = 0.f;
  if (SCORE_FUNCTION == SOFTMAX) {
    for (int i = 1; i < SCORES_EACH; ++i) largest = fmax(largest, number_of(numbers, i));
    for (int i = 0; i < SCORES_EACH; ++i) total += exact_exp(number_of(numbers, i) - largest);
  }

  const uint anchor = FIRST_ANCHOR + item % ITEMS;
  bool any_passed = false;
  for (int i = 0; i < SCORES_EACH; ++i) {
    float score = number_of(numbers, i);
    if (!HAS_OBJECTNESS && !isfinite(score)) atomic_or(tally + TALLY_OVERFLOWED, 1);
    if (score < HOPELESS) continue;
    if (SCORE_FUNCTION == LOGISTIC) score = sigmoid(score);
    if (SCORE_FUNCTION == SOFTMAX) score = quotient(exact_exp(score - largest), total);
    score *= certainty;
    if (!(score > THRESHOLD)) continue;
    int class_id = i;
    if (HAS_CLASS_IDS) {
      const float named = stored(moved(class_ids, at));
      if (!(named >= 0.f && named < CLASSES)) continue;
      class_id = named;
    }
    if (!class_enabled[class_id]) continue;
    keys[at.s6 * KEYS_EACH + atomic_inc(tally + TALLY_CANDIDATES)] =
        upsample(as_uint(score), ~(anchor * CLASSES + class_id));
    any_passed = true;
  }
  if (!any_passed) return;

  const Tensor box = moved(boxes, at);
  const float4 t = (float4)(box_number(box, 0), box_number(box, 1), box_number(box, 2), box_number(box, 3));
  corners[at.s6 * CORNERS_EACH + anchor] =
      decode(t, (float2)(at.s1, at.s0), anchor_sizes + 2 * at.s2, moved(priors, at));
}
