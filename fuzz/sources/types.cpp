// Types that C has, and some that it lacks.
namespace space {
struct Base { int first; };
struct Derived : Base { static int total; int Base::*member; int sum() const; };
enum class Small : char { one = 1 };
int Derived::total;
int Derived::sum() const { return first + total; }
}
extern "C" int answer(space::Derived &derived, space::Small small) { return derived.sum() + int(small); }
extern "C" int first(space::Base *base, char16_t, decltype(nullptr)) { return base->first; }
