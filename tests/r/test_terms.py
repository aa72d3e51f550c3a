from mixrank.r.r_terms import in_r_terms


def test_messages_name_what_r_has():
    message = "Pass 'True' to `rank_many`, with `normalize=False`, `scale=\"log\"` or `case=`."
    expected = "Pass 'True' to `mixRankMany()`, with `normalize = FALSE`, `scale = \"log\"` or `case=`."
    assert in_r_terms(message) == expected
