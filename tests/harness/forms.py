"""Forms, as a person uses them: by the words on their buttons and labels."""


def press(where, name):
    where.get_by_role("button", name=name, exact=True).first.click()


def fill(where, values):
    for label, value in values.items():
        control = where.get_by_label(label, exact=True)
        is_list = control.evaluate("control => control.tagName") == "SELECT"
        (control.select_option if is_list else control.fill)(value)
