// Picking values by index. A work-item picks one.

kernel void KERNEL(PARAMETERS) {
  BEGIN_ITEM
  const int wanted = limited(load_one(moved(indices, at)), -2e9f, 2e9f);
  Position from = at;
  from.PLACE = clamp(wanted < 0 ? wanted + LENGTH : wanted, 0, LENGTH - 1);
  store(moved(out, at), load_one(moved(in, from)), 1);
}
