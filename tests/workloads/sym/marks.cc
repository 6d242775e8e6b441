#include "mark.h"

namespace shop
{
template <typename Item> struct Cart {
	__attribute__((always_inline)) Item total(int line) const
	{
		mark("shop::Cart<long>::total@%d\tshop::pay<long>@%d", __LINE__, line);
		return Item();
	}
};

template <typename Item> OUTLINED Item pay(const Cart<Item> &cart)
{
	return cart.total(__LINE__);
}

namespace
{
struct Till {
	INLINED void ring(int line)
	{
		const char *name = "shop::(anonymous namespace)::Till::ring";

		mark("%s@%d\tshop::close_up@%d", name, __LINE__, line);
	}
};
} // namespace

OUTLINED void close_up()
{
	Till::ring(__LINE__);
}
} // namespace shop

int main()
{
	shop::pay(shop::Cart<long>());
	shop::close_up();
	return linger();
}
