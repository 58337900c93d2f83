"""The ORM at work. Django's test runner makes the database, and empties it after each test."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from django.contrib.auth.models import Permission, User
from django.contrib.postgres.aggregates import ArrayAgg, StringAgg
from django.db import IntegrityError, transaction
from django.db.models import Avg, Count, Exists, F, OuterRef, Q, Subquery, Sum, Window
from django.db.models.functions import Rank, TruncDate
from django.forms import model_to_dict
from django.test import TransactionTestCase

from shop.models import Customer, Label, Order

MIDNIGHT = datetime(2024, 3, 30, 23, tzinfo=UTC)


class Shop(TransactionTestCase):
    reset_sequences = True

    def setUp(self) -> None:
        self.ann = Customer.objects.create(
            email="Ann@example.org", profile={"tier": "gold", "pets": [{"age": 3}]}
        )
        self.bob = Customer.objects.create(email="bob@example.org")
        Order.objects.bulk_create(
            Order(customer=self.ann, quantity=n, price=Decimal("2.50"), placed=placed)
            for n, placed in enumerate([MIDNIGHT - timedelta(seconds=1), MIDNIGHT, MIDNIGHT], 1)
        )

    def test_every_field_comes_back(self) -> None:
        written = Customer.objects.create(
            email="é@example.org",
            profile=[None, 1.5],
            born=date(2000, 2, 29),
            wakes=time(6, 30),
            patience=timedelta(days=1, microseconds=5),
            portrait=b"\0\xff",
            rating=0.1,
        )
        read = Customer.objects.get(token=written.token)
        assert model_to_dict(read) == model_to_dict(written)
        assert read.portrait == b"\0\xff"
        order = Order.objects.create(customer=read, quantity=3, price="0.10", sizes=[4, 2])
        assert (order.pk, order.total) == (4, Decimal("0.30"))
        assert Order.objects.get(sizes__contains=[2], sizes__len=2, sizes__0=4) == order

    def test_lookups(self) -> None:
        for lookup in [
            Q(email__iexact="ann@EXAMPLE.org"),
            Q(email__startswith="A", email__icontains="N@"),
            Q(email__iregex=r"^an+@"),
            Q(profile__tier="gold"),
            Q(profile__pets__0__age__gt=2),
            Q(profile__contains={"tier": "gold"}, profile__has_any_keys=["pets", "x"]),
            Q(order__placed__year=2024, order__placed__week_day=7),
            Q(order__placed__lt=F("order__placed") + timedelta(hours=1), order__quantity__in=[1]),
            Q(Exists(Order.objects.filter(customer=OuterRef("pk")))),
        ]:
            with self.subTest(lookup):
                assert list(Customer.objects.filter(lookup)) == [self.ann]

    def test_reports(self) -> None:
        days = Order.objects.values_list(TruncDate("placed")).annotate(Sum("total"))
        assert sorted(days) == [(date(2024, 3, 30), 2.5), (date(2024, 3, 31), 12.5)]
        latest = Order.objects.filter(customer=OuterRef("pk")).order_by("-quantity")
        customers = Customer.objects.annotate(
            large=Count("order", filter=Q(order__quantity__gt=1)),
            most=Subquery(latest.values("quantity")[:1]),
        )
        assert [(c.large, c.most) for c in customers.order_by("pk")] == [(2, 3), (0, None)]
        ranked = Order.objects.annotate(rank=Window(Rank(), order_by="-placed")).filter(rank=1)
        assert ranked.count() == 2
        assert Order.objects.order_by("customer", "-total").distinct("customer")[0].quantity == 3
        assert Order.objects.aggregate(
            mean=Avg("price"), every=ArrayAgg("quantity", order_by="-quantity")
        ) == {"mean": 2.5, "every": [3, 2, 1]}
        emails = Customer.objects.aggregate(joined=StringAgg("email", " ", order_by="pk"))
        assert emails == {"joined": "Ann@example.org bob@example.org"}
        assert len(list(Order.objects.select_related("customer").iterator(chunk_size=2))) == 3

    def test_writes(self) -> None:
        Label.objects.create(name="new")
        labels = Label.objects.bulk_create(
            [Label(name="new"), Label(name="loyal")],
            update_conflicts=True,
            unique_fields=["name"],
            update_fields=["name"],
        )
        self.ann.labels.set(labels)
        assert self.ann.labels.count() == 2
        orders = list(Order.objects.order_by("pk"))
        for order in orders:
            order.note = f"no. {order.pk}"
        assert Order.objects.bulk_update(orders, ["note"]) == 3
        assert Order.objects.filter(customer__is_active=True).update(price=F("price") * 2) == 3
        assert Order.objects.get(note="no. 3").total == 15
        _, is_new = Customer.objects.update_or_create(email=self.bob.email, defaults={"rating": 5})
        assert not is_new
        assert self.ann.delete()[0] == 6

    def test_errors_are_recovered_from(self) -> None:
        with transaction.atomic():
            Customer.objects.select_for_update(nowait=True, of=["self"]).get(pk=self.bob.pk)
            with self.assertRaisesMessage(IntegrityError, "one_email"), transaction.atomic():
                Customer.objects.create(email="BOB@example.org")
            # Foreign keys are checked at the commit.
            Order.objects.create(customer_id=50, price=1)
            Customer.objects.create(pk=50, email="late@example.org")
        with self.assertRaisesMessage(IntegrityError, "foreign key"), transaction.atomic():
            Order.objects.create(customer_id=51, price=1)
        assert Order.objects.count() == 4

    def test_users_have_permissions(self) -> None:
        user = User.objects.create_user("ann")
        user.user_permissions.add(Permission.objects.get(codename="add_order"))
        assert User.objects.get(username="ann").get_all_permissions() == {"shop.add_order"}
