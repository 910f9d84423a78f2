// Groups, virtual tables, exception tables and initialisers.
extern "C" int outside(int);

struct Shape {
  virtual int sides() const { return outside(0); }
  ~Shape() { outside(1); }
};

template <class T> inline T total = T(outside(2));
int counter = total<int>;

extern "C" int answer(int n) {
  Shape shape;
  return outside(n) + shape.sides();
}
