#pragma once

#include "popart/ir.hpp"

class GraphTestModel {
 public:
  popart::Ir& getIr() { return ir_; }

 protected:
  popart::Ir ir_;
};

/// Views, calls and in-place updates of two INT32 Variables of shape [4, 4], with t3 anchored.
///
///     Slice0         t1 = a copy of t0[0:1], made after Slice1 and Slice2
///     Slice1         t2 = a copy of t0[1:3]
///     Slice2         t3 = a view of t0[3:4]
///     Call0          t7 = sub0(t3, t1), which does t3 -= t1 and is declared to modify t3
///     Call1          t8 = sub1(t2), an Identity
///     Concat         t6 = (t1, t1, t3, t3)
///     AddLhsInplace  t5 = t4 += t6
class GraphTestModel1 : public GraphTestModel {
 public:
  GraphTestModel1();
};
