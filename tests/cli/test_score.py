import random
import string

from tests.conftest import run, write


def test_fluent_keeps_any_domain_and_drops_noise():
    rng = random.Random(0)
    real = ["我们在图书馆学习", "皮损为鳞屑性红斑，常伴有剧烈瘙痒。", "他用Python写了3个程序"]
    noise = ["", "".join(rng.choices(string.ascii_letters + string.digits, k=40)), "8301 7725"]
    noise += [real[0].encode().decode("gbk", "ignore"), real[0][::-1]]
    assert run("score", "--fluent", stdin="\n".join(noise + real)).stdout.splitlines() == real


def test_fluent_keeps_short_palindromes_of_han_characters(invoke):
    path = write("in.txt", "好\n谢谢\naa\n\n")
    assert invoke("score", "--fluent", path).stdout == "好\n谢谢\n"
