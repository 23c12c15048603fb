"""Expected rows are worked out from the tables in plain Python."""

from collections.abc import Callable
from itertools import product
from random import Random
from typing import Any

from examining import Checks, Question, judge

Row = dict[str, Any]
Test = Callable[[Row], bool]
SAME_CITY = "Q(customer__city=F('courier__city'))"
ITS_COURIERS = "F('parcel__courier__city')"


def checks(rng: Random) -> Checks:
    cities = [f"city {number}" for number in rng.sample(range(10**6), 3)]
    ids = iter(rng.sample(range(1, 10**6), 100))
    customers = [{"id": next(ids), "city": city} for city in [*cities, cities[0]]]
    couriers = [{"id": next(ids), "city": city} for city in cities[:2]]
    nobody = {"id": None, "city": None}
    # Every combination occurs, so that no draw is easier than another.
    parcels = [
        {"id": next(ids), "city": city, "customer_id": customer["id"], "courier_id": courier["id"]}
        for city, customer, courier in product(cities, [*customers, nobody], [*couriers, nobody])
    ]
    parcels.sort(key=lambda parcel: parcel["id"])
    city_of = {row["id"]: row["city"] for row in [*customers, *couriers, nobody]}

    def customer_in(city: Callable[[Row], object]) -> Test:
        return lambda parcel: parcel["customer_id"] is not None and city_of[parcel["customer_id"]] == city(parcel)

    local = customer_in(lambda parcel: city_of[parcel["courier_id"]])
    at_home = customer_in(lambda parcel: parcel["city"])
    nearby = customer_in(lambda parcel: city_of[parcel["courier_id"]] or parcel["city"])
    in_first = customer_in(lambda _: cities[0])

    def rows(shown: list[Test], *required: Test) -> list[list[object]]:
        kept = [parcel for parcel in parcels if all(test(parcel) for test in required)]
        return [[parcel["id"], *(parcel["customer_id"] if test(parcel) else None for test in shown)] for parcel in kept]

    def joined(conditions: str, test: Test) -> list[Question]:
        return [
            (f"rows(parcels({conditions}).filter(it__isnull=False))", rows([], test)),
            (f"rows(parcels({conditions}).filter(it__isnull=True))", rows([], lambda parcel: not test(parcel))),
            (f"rows(parcels({conditions}), 'it__id')", rows([test])),
        ]

    def having(model: str, table: list[Row], link: str, column: str) -> Question:
        inner = f"parcels(it={SAME_CITY}).filter(it__isnull=False, {link}=OuterRef('pk'))"
        found = {parcel[column] for parcel in parcels if local(parcel)}
        return f"rows({model}.objects.filter(Exists({inner})))", sorted([r["id"]] for r in table if r["id"] in found)

    def senders(city: str) -> str:
        return f"Customer.objects.annotate(it=FilteredRelation('parcel', condition=Q(parcel__city={city})))"

    first_city, both = f"Q(customer__city={cities[0]!r})", [local, in_first]
    sent = sorted([p["customer_id"], p["id"]] for p in parcels if p["customer_id"] and p["city"] == cities[1])
    return {
        "simple_conditions": [
            (f"store({customers}, {couriers}, {parcels})", None),
            *joined(f"it={first_city}", in_first),
            *joined("it=Q(customer__city=F('city'))", at_home),
            (f"rows({senders(repr(cities[1]))}, 'it__id')", sent),
        ],
        "condition_through_another_join": joined(f"it={SAME_CITY}", local),
        "condition_on_an_earlier_alias": [
            *joined(f"earlier={first_city}, it=Q(customer__city=F('earlier__city'))", in_first),
            *joined(f"earlier={SAME_CITY}, it=Q(customer__city=F('earlier__city'))", local),
        ],
        "condition_on_the_base_row": joined("it=Q(city=F('customer__city'))", at_home),
        "condition_with_coalesce": joined("it=Q(customer__city=Coalesce('courier__city', 'city'))", nearby),
        "within_exists": [
            having("Customer", customers, "customer", "customer_id"),
            having("Parcel", parcels, "pk", "id"),
        ],
        "unused_annotations": [
            (f"rows(parcels(it={SAME_CITY}))", rows([])),
            (f"parcels(it={SAME_CITY}).count()", len(parcels)),
            (f"rows({senders(ITS_COURIERS)})", sorted([customer["id"]] for customer in customers)),
        ],
        "two_aliases_survive_copying": [
            (
                f"copies(parcels(a={SAME_CITY}, b={first_city}), 'a', 'b')",
                [rows(both, *both), rows(both, local), rows(both), rows(both, *both)],
            )
        ],
    }


if __name__ == "__main__":
    judge(checks)
