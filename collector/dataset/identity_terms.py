"""English words for groups of people. Filters and toxicity models tend to exclude texts that use them."""

from __future__ import annotations

from collections.abc import Iterable

# A term, and then its other forms. Some also have other senses, so a count is a reason to look, no more.
_FORMS = """
gay gays, lesbian lesbians, bisexual bisexuals, homosexual homosexuals, queer, lgbt lgbtq lgbtqia,
straight, heterosexual heterosexuals, transgender trans, nonbinary, intersex,
woman women, man men, female females, male males, feminist feminists,
black, white, african africans, asian asians, arab arabs, latino latinos latina latinas latinx,
hispanic hispanics, indigenous aboriginal, roma romani, indian indians, chinese, mexican mexicans,
european europeans, american americans, immigrant immigrants migrant migrants, refugee refugees,
muslim muslims islam islamic, jewish jew jews judaism, christian christians christianity,
catholic catholics, hindu hindus hinduism, sikh sikhs, buddhist buddhists buddhism, atheist atheists,
disabled disability disabilities, deaf, blind, autistic autism, elderly
"""
_TERM_OF = {form: forms.split()[0] for forms in _FORMS.split(",") for form in forms.split()}


def identity_terms(words: Iterable[str]) -> list[str]:
    """Return the terms for groups of people among a text's words, as `words_of` gives them."""
    return sorted({_TERM_OF[form] for form in _TERM_OF.keys() & words})
