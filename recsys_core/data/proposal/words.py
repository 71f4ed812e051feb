"""What column names tend to mean. Within a list, earlier words are stronger evidence."""

import re

USER = (
    "user uid u customer cust visitor member reviewer account client buyer shopper subscriber "
    "viewer listener player session"
)
ITEM = (
    "item iid i product sku asin movie article stock video song track book isbn news content "
    "goods listing adgroup ad creative offer game business anime recipe post doc document "
    "artist"
)
TIME = (
    "timestamp ts time eventtime eventtimestamp datetime timems unixreviewtime createdat date t "
    "dt day step"
)
LABEL = (
    "label click clicked clk y target converted conversion purchased purchase bought liked like "
    "positive response"
)
RATING = "rating overall stars star score vote"
ACTION = (
    "action event eventtype behavior behaviour behaviortype btag actiontype eventname "
    "interaction type"
)
GOALS = "buy purchase transaction order conversion click like"
HISTORY = "hist history histories seq sequence past previous recent"
ITEM_TRAITS = (
    "category categories cat cate cid genre genres brand tag tags topic topics section author "
    "price type"
)
USER_TRAITS = "age gender sex occupation country city region zip postcode segment language"
CONTEXT = "device platform os browser channel hour weekday placement slot referrer"
AFTERWARDS = (
    f"{LABEL} {RATING} clicks ctr cvr likes ratings reviews review votes helpful comment "
    "comments dwell watch watched play played plays read scroll view views inviews pageviews "
    "cart buy purchases order orders ordered sales sold quantity qty amount revenue spend spent "
    "paid total return returned refund refunded cancelled canceled status next after post "
    "future outcome result reward feedback avg average mean count popularity rank last lifetime "
    "ltv churn churned share shared follow forward finish finished complete completed action "
    "event"
)
"""Words of columns that may tell what happened at or after the event."""

_AFFIXES = {
    "id",
    "ids",
    "no",
    "nr",
    "num",
    "number",
    "key",
    "code",
    "uuid",
    "idx",
    "hash",
    "is",
    "has",
}
_AIMS = {"target", "candidate"}


def tokens(name: str) -> list[str]:
    """`histMovieID` and `hist_movie_id` both give hist, movie, id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.partition(":")[0])
    return re.findall(r"[^\W\d_]+", spaced.casefold())


def stem(name: str, without: str = "") -> str:
    """The name less its affixes: `movie` for `movieId`, `MOVIEID` and `target_movie_id`."""
    words = [word for word in tokens(name) if word not in _AFFIXES and word not in without.split()]
    joined = "".join([word for word in words if word not in _AIMS] or words)
    return re.sub(r"(?<=...)(id|code)$", "", joined)


def rank(name: str, meaning: str) -> int | None:
    """The place of the name's stem in a list of words."""
    return meaning.split().index(stem(name)) if stem(name) in meaning.split() else None


def mentions(name: str, meaning: str) -> bool:
    return bool({*tokens(name), stem(name)} & set(meaning.split()))
