// C++ frames: a virtual call, a template, an operator, a lambda, and a destructor that sleeps while
// an exception unwinds the stack.

#include <stdexcept>

extern "C" {
#include "claim.h"
}

namespace shop
{
struct Till {
	virtual ~Till() = default;
	virtual void serve(int customers) const = 0;
};

template <typename Coin, int Slots> struct Drawer {
	template <typename Action> FRAME void operator<<(Action action) const
	{
		action();
	}
};

struct SlowTill : Till {
	FRAME void serve(int customers) const override
	{
		while (customers--)
			Drawer<unsigned char, 4>() << []() FRAME { doze(); };
	}
};

struct Shutter {
	FRAME ~Shutter()
	{
		for (int i = 0; i < ROUNDS; i++)
			doze();
	}
};

FRAME void alarm()
{
	throw std::runtime_error("closing");
}

FRAME void close_early()
{
	Shutter shutter;

	alarm();
}
} // namespace shop

int main()
{
	const shop::Till &till = shop::SlowTill();

	gate("ready");
	till.serve(ROUNDS);
	claim_dozes("names", "...;doze;%operator()%;%shop::Drawer<unsigned char, 4>::operator<<%;"
			     "shop::SlowTill::serve%;main;<root>");
	try {
		shop::close_early();
	} catch (const std::runtime_error &) {
		claim_dozes("exception", "...;doze;shop::Shutter::~Shutter%;shop::close_early%;"
					 "main;<root>");
	}
	gate("done");
	return 0;
}
